package sqlite

func identify(path string) (id fileID, err error) {
	id, _, err = stat(path)
	return id, err
}

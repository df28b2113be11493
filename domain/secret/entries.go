package secret

// Entries returns what With needs to make the same Redactor in another process.
func (r Redactor) Entries() (environ []string) {
	for _, k := range r.values {
		environ = append(environ, k.name+"="+k.value)
	}
	return environ
}

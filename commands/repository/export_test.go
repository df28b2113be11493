package repository

const CachedStreams = cachedStreams

// Idle returns how many idle streams are cached, and whether the named one is among them.
func (r *Repository[S, A]) Idle(name string) (count int, cached bool) {
	_, cached = r.idle.Peek(name)
	return r.idle.Len(), cached
}

const SaveEvery = saveEvery

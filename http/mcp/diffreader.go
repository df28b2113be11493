package mcp

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/turnlog/turnlog/http/client"
)

const (
	maxReadAhead = 32 << 20
	// keepReadAhead limits how long a patch can still be read after it was purged.
	keepReadAhead = time.Minute
)

type diffName struct {
	execution string
	turn      int
}

// A diffReader reads parts of patches. The service sends a patch only from its start. So the reader reads ahead by four
// times what it had to skip, and going through a long patch takes few requests.
type diffReader struct {
	mu sync.Mutex
	// ahead has the bytes of the named patch from the offset start on.
	name    diffName
	start   int64
	ahead   []byte
	expires time.Time
}

// read returns maxReplyBytes of a patch from an offset, or fewer at its end.
func (r *diffReader) read(ctx context.Context, s Service, name diffName, offset int64) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The start and the end are always read anew, since the execution may have started over or gone on.
	from := offset - r.start
	if name == r.name && offset > 0 && from >= 0 && from <= int64(len(r.ahead))-maxReplyBytes && time.Now().Before(r.expires) {
		return r.ahead[from:][:maxReplyBytes], nil
	}
	// The reply goes to a model's vendor, so it is redacted whatever the token may read.
	patch, err := s.Diff(ctx, name.execution, client.DiffQuery{Turn: name.turn, Redacted: true})
	if err != nil {
		return nil, err
	}
	defer patch.Close()
	if _, err := io.CopyN(io.Discard, patch, offset); errors.Is(err, io.EOF) {
		return nil, errBadCursor
	} else if err != nil {
		return nil, err
	}
	ahead, err := io.ReadAll(io.LimitReader(patch, maxReplyBytes+min(4*offset, maxReadAhead)))
	if err != nil {
		return nil, err
	}
	r.name, r.start, r.ahead, r.expires = name, offset, ahead, time.Now().Add(keepReadAhead)
	return ahead[:min(len(ahead), maxReplyBytes)], nil
}

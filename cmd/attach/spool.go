package attach

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/domain/fault"
)

// A Spool keeps reports, one to a file, until the service has them. Past either
// bound the oldest are dropped. Many processes may use it at once.
type Spool struct {
	Dir                  string
	MaxReports, MaxBytes int
}

// Spool returns the spool of this token, so that no report goes to another service.
func (l Link) Spool() Spool {
	sum := sha256.Sum256([]byte(l.Token))
	return Spool{filepath.Join(config.StateFolder(), "hooks", fmt.Sprintf("%x", sum[:8])), 5000, 64 << 20}
}

// A Report is a redacted payload. Host and Key are plain words.
type Report struct {
	Host, Key string
	Time      time.Time
	Payload   []byte
}

// A file's name has all but the payload, and sorts by time.
const nameFormat = "%020d %s %s %d"

func parseName(name string) (r Report, size int, ok bool) {
	var nanos int64
	_, err := fmt.Sscanf(name, nameFormat, &nanos, &r.Host, &r.Key, &size)
	r.Time = time.Unix(0, nanos)
	return r, size, err == nil
}

// Add does not wait for the disk: a report is not worth a pause before each tool.
func (s Spool) Add(r Report) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	draft := filepath.Join(s.Dir, "draft-"+r.Key)
	defer os.Remove(draft)
	if err := os.WriteFile(draft, r.Payload, 0o600); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(s.Dir, fmt.Sprintf(nameFormat, r.Time.UnixNano(), r.Host, r.Key, len(r.Payload)))); err != nil {
		return err
	}
	total := 0
	names := s.names()
	for i, name := range slices.Backward(names) {
		_, size, _ := parseName(name)
		if total += size; total > s.MaxBytes || len(names)-i > s.MaxReports {
			_ = os.Remove(filepath.Join(s.Dir, name)) // it may have been sent
		}
	}
	return nil
}

// names lists the reports, oldest first.
func (s Spool) names() (names []string) {
	entries, _ := os.ReadDir(s.Dir) // without a folder there are none
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '0' {
			names = append(names, name)
		}
	}
	return names
}

// hopeless are the refusals that a repeat would get too.
var hopeless = []fault.Code{fault.Invalid, fault.LimitExceeded, fault.WrongState, fault.KeyReused}

// Flush sends the reports in order, and stops at one that is worth another try.
// It drops those that the service refuses for good, and returns the last such refusal.
func (s Spool) Flush(ctx context.Context, send func(Report) error) (refusal error) {
	if len(s.names()) == 0 {
		return nil
	}
	lock := flock.New(filepath.Join(s.Dir, "lock"), flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	for _, name := range s.names() {
		r, _, ok := parseName(name)
		path := filepath.Join(s.Dir, name)
		var err error
		if r.Payload, err = os.ReadFile(path); err == nil && ok {
			err = send(r)
		}
		if slices.Contains(hopeless, fault.CodeOf(err)) {
			refusal = err
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return refusal
}

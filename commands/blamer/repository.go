package blamer

import (
	"bufio"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/blame"
	"github.com/turnlog/turnlog/domain/texts"
)

// A repository is a checkout whose config may be anybody's. Its git commands read only objects, refs and the index, and
// never a file of the work tree. So they start no filter, and with no protocol allowed they fetch nothing.
type repository struct {
	// top is "" for a file outside git.
	top string
	git.Repo
}

// repositoryOf returns the repository that a file or folder is in.
func repositoryOf(path string) repository {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if paths.Exists(path+"/.git/HEAD") || paths.Exists(path+"/.git") && !paths.IsFolder(path+"/.git") {
			// Git itself finds the repository, so that it checks who owns that.
			repo := git.In(path, launch.Policy{Env: os.Environ()})
			return repository{path, repo.Offline().With("GIT_LITERAL_PATHSPECS=1", "GIT_FLUSH=0")}
		}
	}
	return repository{}
}

// readBlobs calls visit with the content of ids[i], in order, until they add up to limit bytes. A blob that is missing or
// too large ends the list. The content is valid only during the call.
func (r repository) readBlobs(ctx context.Context, ids []string, limit int, visit func(i int, content []byte)) error {
	if len(ids) == 0 {
		return nil
	}
	stream, out := io.Pipe()
	defer stream.Close()
	go func() {
		out.CloseWithError(r.Run(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), out, "cat-file", "--buffer", "--batch=%(objectsize)"))
	}()
	in := bufio.NewReaderSize(stream, 64<<10)
	var content []byte
	for i := range ids {
		var size int
		if _, err := fmt.Fscanln(in, &size); err != nil || size > min(limit, maxBytes) {
			return ctx.Err()
		}
		limit -= size
		content = slices.Grow(content[:0], size+len("\n"))[:size+len("\n")]
		if _, err := io.ReadFull(in, content); err != nil {
			return err
		}
		visit(i, content[:size])
	}
	return nil
}

// blobID returns git's id of some content, in the hash that another id of the repository uses.
func blobID(content, other string) string {
	hash := sha1.New()
	if len(other) == 2*sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(content), content)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

var objectID = texts.Pattern(`^[0-9a-f]{40,64}$`)

// commitsAmong returns those ids that name a commit in the repository.
func (r repository) commitsAmong(ctx context.Context, ids []string) (map[string]bool, error) {
	ids = slices.DeleteFunc(ids, func(id string) bool { return !objectID().MatchString(id) })
	if len(ids) == 0 {
		return nil, nil
	}
	var out strings.Builder
	err := r.Run(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), &out, "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	found := map[string]bool{}
	for line := range strings.Lines(out.String()) {
		if id, isCommit := strings.CutSuffix(line, " commit\n"); isCommit {
			found[id] = true
		}
	}
	return found, err
}

// clonesAmong returns the folders that hold the same repository: this one has a commit that
// work in them started from, or they are on this machine and have ownCommit, which may be "".
func (r repository) clonesAmong(ctx context.Context, checkouts []blame.Checkout, ownCommit string) (clones []string, _ error) {
	const maxAsked = 10
	var ids []string
	for _, c := range checkouts {
		if c.Folder != r.top {
			ids = append(ids, c.Commits...)
		}
	}
	has, err := r.commitsAmong(ctx, ids)
	var asked int
	for _, c := range checkouts {
		switch {
		case c.Folder == r.top || !filepath.IsAbs(c.Folder):
		case slices.ContainsFunc(c.Commits, func(id string) bool { return has[id] }):
			clones = append(clones, c.Folder)
		case len(c.Commits) == 0 && asked < maxAsked && paths.Exists(c.Folder+"/.git"):
			asked++
			if other := repositoryOf(c.Folder); other.top == c.Folder {
				if shared, _ := other.commitsAmong(ctx, []string{ownCommit}); shared[ownCommit] { // a folder that git refuses is no clone
					clones = append(clones, c.Folder)
				}
			}
		}
	}
	return clones, err
}

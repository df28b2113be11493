package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/git"
)

// Read calls visit with the content of each blob in ids, in order.
func (s Store) Read(ctx context.Context, ids []string, visit func(i int, content io.Reader) error) error {
	if len(ids) == 0 {
		return nil
	}
	stream, out := io.Pipe()
	defer stream.Close()
	go func() {
		out.CloseWithError(s.git().Run(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), out, "cat-file", "--batch=%(objectsize)"))
	}()
	in := bufio.NewReader(stream)
	for i, id := range ids {
		content := &io.LimitedReader{R: in}
		if _, err := fmt.Fscanln(in, &content.N); err != nil {
			return fmt.Errorf("cannot read the file %.12s of a snapshot: %w", id, err)
		}
		if err := visit(i, content); err != nil {
			return err
		}
		// Skip what visit did not read, and the newline after the content. The newline is missing if git failed.
		if _, err := in.Discard(int(content.N) + 1); err != nil {
			return err
		}
	}
	return nil
}

// Extract writes the files of a snapshot into an empty folder.
func (s Store) Extract(ctx context.Context, snapshot, folder string) error {
	scratch, err := s.newDraft()
	if err != nil {
		return err
	}
	defer scratch.Remove()
	files := s.git().With("GIT_INDEX_FILE="+scratch.Path+"/index", "GIT_WORK_TREE="+folder)
	files.Policy = files.Policy.WithGitConfig("checkout.workers", "0")
	if err := files.Do(ctx, "read-tree", "--reset", "-u", snapshot); err != nil {
		return err
	}
	unusual, err := s.Permissions()
	if err != nil || len(unusual) == 0 {
		return err
	}
	entries, err := s.Entries(ctx, snapshot)
	for version, mode := range unusual {
		if version.IsFile() && entries[version.Path] == version.Entry {
			err = errors.Join(err, os.Chmod(folder+"/"+version.Path, mode))
		}
	}
	return err
}

// MergeFile does a three-way, line-based merge of three blobs, stores the result, and returns its id. It returns "" if the
// changes conflict or the file is binary.
func (s Store) MergeFile(ctx context.Context, base, ours, theirs string) (id string, _ error) {
	scratch, err := s.newDraft()
	if err != nil {
		return "", err
	}
	defer scratch.Remove()
	names := []string{scratch.Path + "/ours", scratch.Path + "/base", scratch.Path + "/theirs"}
	if err := s.Read(ctx, []string{ours, base, theirs}, func(i int, content io.Reader) error {
		file, err := os.Create(names[i])
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}); err != nil {
		return "", err
	}
	var merged bytes.Buffer
	if s.git().Run(ctx, nil, &merged, append([]string{"merge-file", "--stdout", "--quiet"}, names...)...) != nil {
		return "", ctx.Err()
	}
	return s.Add(merged.Bytes())
}

// Patch writes the exact difference between two snapshots, binary files included, in the format that `git apply` reads.
func (s Store) Patch(ctx context.Context, from, to string, out io.Writer) error {
	return s.git().Run(ctx, nil, out, "diff-tree", "-r", "--binary", "--find-renames", from, to, "--")
}

// Compare is git.Repo.Compare for two snapshots.
func (s Store) Compare(ctx context.Context, from, to string) (git.Comparison, error) {
	return s.git().Compare(ctx, from, to)
}

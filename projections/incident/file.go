package incident

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/turnlog/turnlog/eventstore"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/projections/timeline"
)

// A File is an open incident file. It is a verify.StreamReader and a blob.Reader. Trust none of its
// content before Verify has passed.
type File struct {
	file    *os.File
	archive *tar.Reader
	size    int64
	end     int64 // offset after the last entry that was read

	signed, checkpoint string
	manifest           manifest
	events             *io.SectionReader
	count              int64
	eventsSHA256       string
	streams            map[string][]recordLocation
	blobs              map[string]*io.SectionReader
}

// A recordLocation says where a record is in the events entry, so that the record need not stay in
// memory.
type recordLocation struct {
	index, version int64
	offset         int64
	length         int
	sum            [sha256.Size]byte
}

var (
	errTruncated = errors.New("it is cut short")
	errChanging  = errors.New("the incident file has changed while it was read")
)

// Open opens an incident file, and returns an error if its layout is wrong. It extracts nothing to
// disk.
func Open(path string) (*File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not an incident file: it is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	in := &File{file: file, archive: tar.NewReader(file), size: info.Size(),
		streams: map[string][]recordLocation{}, blobs: map[string]*io.SectionReader{}}
	if err := in.read(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be read as an incident file: %w", path, err), file.Close())
	}
	return in, nil
}

func (in *File) read() (err error) {
	if in.signed, err = in.readText(manifestEntry, maxManifestBytes); err != nil {
		return err
	}
	if in.manifest, err = parseManifest(in.signed); err != nil {
		return err
	}
	if in.checkpoint, err = in.readText(checkpointEntry, maxCheckpointBytes); err != nil {
		return err
	}
	if in.events, err = in.expect(eventsEntry, maxEventsBytes); err != nil {
		return err
	}
	if err := in.findBlobs(); err != nil {
		return err
	}
	in.eventsSHA256, err = in.scan(func(p provenRecord, offset int64) error {
		r := eventstore.Decode(p.stored)
		in.streams[r.Stream] = append(in.streams[r.Stream], recordLocation{p.Index, r.Version, offset, len(p.stored), sha256.Sum256(p.stored)})
		in.count++
		return nil
	})
	return err
}

// next returns the next entry of the archive, or io.EOF if the archive ends correctly there.
func (in *File) next() (name string, content *io.SectionReader, err error) {
	const block = 512 // a tar header is one block, content is padded to blocks, and two empty ones end the archive
	start := (in.end + block - 1) / block * block
	header, err := in.archive.Next()
	switch {
	case errors.Is(err, io.EOF) && in.size == start+2*block:
		return "", nil, io.EOF
	case errors.Is(err, io.EOF) && in.size > start+2*block:
		return "", nil, errors.New("something follows the end of the archive")
	case start > 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
		return "", nil, errTruncated
	case err != nil:
		return "", nil, errors.New("it is no tar archive, or a damaged one")
	case header.Format != tar.FormatUSTAR || header.Typeflag != tar.TypeReg:
		return "", nil, fmt.Errorf("its entry %.100q is not a plain ustar file", header.Name)
	case header.Size > in.size-start-block:
		return "", nil, errTruncated
	}
	in.end = start + block + header.Size
	return header.Name, io.NewSectionReader(in.file, start+block, header.Size), nil
}

func (in *File) expect(want string, limit int64) (*io.SectionReader, error) {
	name, content, err := in.next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("it has no %s", want)
	case err != nil:
		return nil, err
	case name != want:
		return nil, fmt.Errorf("it has %.100q in the place of %s", name, want)
	case content.Size() > limit:
		return nil, fmt.Errorf("its %s is past the limit of %d bytes", want, limit)
	}
	return content, nil
}

func (in *File) readText(name string, limit int64) (string, error) {
	content, err := in.expect(name, limit)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(content)
	return string(text), err
}

func (in *File) findBlobs() error {
	listed := map[string]string{}
	for _, name := range in.manifest.Blobs {
		listed[blobEntryPrefix+name] = name
	}
	for {
		entry, content, err := in.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := listed[entry]
		if sum, err := hex.DecodeString(name); err != nil || len(sum) != sha256.Size || in.blobs[name] != nil {
			return fmt.Errorf("its entry %.100q is there twice, or is no blob of its manifest", entry)
		}
		in.blobs[name] = content
	}
}

// scan visits each record with the offset of its bytes in the events entry, and returns that entry's
// hash.
func (in *File) scan(visit func(p provenRecord, offset int64) error) (sum string, err error) {
	hash := sha256.New()
	lines := bufio.NewScanner(io.TeeReader(io.NewSectionReader(in.events, 0, in.events.Size()), hash))
	lines.Buffer(nil, maxEventLineBytes)
	var start, end int64 // of the line
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length, line, err := bufio.ScanLines(data, atEOF)
		start, end = end, end+int64(length)
		return length, line, err
	})
	number := 1
	for ; lines.Scan(); number++ {
		p, ok := parseProvenRecord(lines.Text())
		if !ok {
			return "", fmt.Errorf("line %d of its %s is damaged", number, eventsEntry)
		} else if number > maxEvents {
			return "", fmt.Errorf("it is past the limit of %d events", maxEvents)
		}
		if err := visit(p, start+int64(bytes.Index(lines.Bytes(), []byte(recordMember))+len(recordMember))); err != nil {
			return "", err
		}
	}
	if err := lines.Err(); err != nil {
		return "", fmt.Errorf("line %d of its %s: %w", number, eventsEntry, err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Subject returns the execution or plan that the file is about.
func (in *File) Subject() timeline.Subject { return in.manifest.subject() }

// StreamEntries implements verify.StreamReader. The entries have an Index, but no store Position.
func (in *File) StreamEntries(ctx context.Context, stream string) iter.Seq2[eventstore.Entry, error] {
	return func(yield func(eventstore.Entry, error) bool) {
		for _, location := range in.streams[stream] {
			stored := make([]byte, location.length)
			_, err := in.events.ReadAt(stored, location.offset)
			if err == nil && sha256.Sum256(stored) != location.sum {
				err = errChanging
			}
			if err := cmp.Or(err, ctx.Err()); err != nil {
				yield(eventstore.Entry{}, err)
				return
			}
			if !yield(eventstore.Entry{Index: location.index, Stream: stream, Version: location.version, Record: stored}, nil) {
				return
			}
		}
	}
}

// Open implements blob.Reader.
func (in *File) Open(_ context.Context, name string) (io.ReadCloser, error) {
	content, ok := in.blobs[name]
	if !ok {
		return nil, blob.ErrNotFound
	}
	return io.NopCloser(io.NewSectionReader(content, 0, content.Size())), nil
}

// Close closes the file.
func (in *File) Close() error { return in.file.Close() }

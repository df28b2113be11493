package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/commands/runner/paths"
)

// A kind is a type of git object. The values are the type numbers of the pack format.
type kind byte

const (
	treeObject kind = 2
	blobObject kind = 3
)

const (
	packHeader = "PACK\x00\x00\x00\x02"
	// maxNewBytes limits how much new content one snapshot may add to its store.
	maxNewBytes = 16 << 30
)

// A pack collects the new objects of one snapshot in a single file, in the format of gitformat-pack(5). Syncing one pack is
// faster than syncing many loose objects. It is safe for concurrent use.
type pack struct {
	store Store
	// prefix is how the name of the pack's file begins.
	prefix string
	// known looks up the objects that the store has already. It opens the indexes on first use, since most snapshots find no
	// change.
	known  func() *objects
	opened bool

	mu      sync.Mutex
	draft   *paths.TempFolder
	file    *os.File
	out     *bufio.Writer
	zip     *zlib.Writer
	size    int64
	added   int64
	entries map[string]packEntry
}

type packEntry struct {
	offset int64
	crc    uint32
}

func newPack(s Store) *pack {
	p := &pack{store: s, prefix: "pack", entries: map[string]packEntry{}}
	p.known = sync.OnceValue(func() *objects {
		p.opened = true
		return openObjects(s)
	})
	return p
}

func (p *pack) hasher(k kind, size int64) hash.Hash {
	sum := p.known().newHash()
	fmt.Fprintf(sum, "%s %d\x00", [...]string{treeObject: "tree", blobObject: "blob"}[k], size)
	return sum
}

var errChanging = errors.New("the file changed while it was being read")

// addFile is like add, for a file that another program may be writing. If the file changes while it is read, addFile stores
// the bytes that a single pass over the file finds.
func (p *pack) addFile(file io.ReaderAt, size int64) (string, error) {
	id, err := p.add(blobObject, file, size)
	if !errors.Is(err, errChanging) {
		return id, err
	}
	draft, err := p.store.newDraft()
	if err != nil {
		return "", err
	}
	defer draft.Remove()
	frozen, err := os.CreateTemp(draft.Path, "file")
	if err != nil {
		return "", err
	}
	defer frozen.Close()
	if size, err = io.Copy(frozen, io.NewSectionReader(file, 0, size)); err != nil {
		return "", err
	}
	return p.add(blobObject, frozen, size)
}

// add returns the object id of the first size bytes of content, and stores the object unless the store has it. If it returns
// errChanging, it has stored nothing.
func (p *pack) add(k kind, content io.ReaderAt, size int64) (string, error) {
	id, err := p.read(k, content, size, io.Discard)
	if err != nil || p.known().has(id) {
		return id, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, packed := p.entries[id]; packed {
		return id, nil
	}
	p.added += size
	if p.added > maxNewBytes {
		return "", errTooLarge
	}
	if err := p.begin(); err != nil {
		return "", err
	}
	at := p.size
	crc := crc32.NewIEEE()
	out := io.MultiWriter(p.out, crc, (*counter)(&p.size))
	// The object's header has the kind and the low four bits of the size in its first byte, and the rest of the size as a
	// varint.
	head := []byte{byte(k)<<4 | byte(size&15)}
	if size > 15 {
		head = binary.AppendUvarint([]byte{head[0] | 0x80}, uint64(size>>4))
	}
	_, _ = out.Write(head) // the bufio.Writer returns any error again from Flush
	p.zip.Reset(out)
	id, err = p.read(k, content, size, p.zip)
	if _, packed := p.entries[id]; packed || errors.Is(err, errChanging) {
		p.added -= size
		return "", cmp.Or(p.truncate(at), errChanging)
	}
	err = errors.Join(err, p.zip.Close())
	p.entries[id] = packEntry{at, crc.Sum32()}
	return id, err
}

// truncate discards the partly written object that starts at this offset.
func (p *pack) truncate(offset int64) error {
	if err := p.out.Flush(); err != nil {
		return err
	}
	p.size = offset
	_, err := p.file.Seek(offset, io.SeekStart)
	return errors.Join(err, p.file.Truncate(offset))
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// read copies content to out, and returns the object id of exactly the bytes that it copied.
func (p *pack) read(k kind, content io.ReaderAt, size int64, out io.Writer) (string, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	sum := p.hasher(k, size)
	n, err := io.CopyBuffer(io.MultiWriter(sum, out), io.NewSectionReader(content, 0, size), buffer[:])
	if err == nil && n != size {
		err = errChanging
	}
	return hex.EncodeToString(sum.Sum(nil)), err
}

type counter int64

func (c *counter) Write(b []byte) (int, error) {
	*c += counter(len(b))
	return len(b), nil
}

func (p *pack) begin() (err error) {
	if p.file != nil {
		return nil
	}
	if p.draft == nil {
		if p.draft, err = p.store.newDraft(); err != nil {
			return err
		}
	}
	if p.file, err = os.CreateTemp(p.draft.Path, "pack"); err != nil {
		return err
	}
	p.out = bufio.NewWriterSize(p.file, 64<<10)
	p.zip, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // it fails only for an unknown level
	// The four zero bytes are a placeholder for the number of objects, which seal fills in.
	n, err := p.out.WriteString(packHeader + "\x00\x00\x00\x00")
	p.size = int64(n)
	return err
}

// finish writes the pack's index, syncs both files, and moves them into place. It does not use renameio, because the final
// names depend on the content, and the two syncs run in parallel.
func (p *pack) finish() error {
	if len(p.entries) == 0 {
		return nil
	}
	sum, err := p.seal()
	if err != nil {
		return err
	}
	index, err := os.Create(p.file.Name() + ".index")
	if err != nil {
		return err
	}
	defer index.Close()
	_, err = index.Write(p.index(sum))
	var syncs errgroup.Group
	syncs.Go(p.file.Sync)
	syncs.Go(index.Sync)
	if err := errors.Join(err, syncs.Wait()); err != nil {
		return err
	}
	folder := p.store.Dir + "/objects/pack"
	name := fmt.Sprintf("%s/%s-%x", folder, p.prefix, sum)
	if err := errors.Join(os.Rename(p.file.Name(), name+".pack"), os.Rename(index.Name(), name+".idx")); err != nil {
		return err
	}
	return paths.Sync(folder)
}

// seal writes the number of objects and the pack's trailing checksum, and returns that checksum.
func (p *pack) seal() ([]byte, error) {
	if err := p.out.Flush(); err != nil {
		return nil, err
	}
	_, err := p.file.WriteAt(binary.BigEndian.AppendUint32(nil, uint32(len(p.entries))), int64(len(packHeader)))
	sum := p.known().newHash()
	_, readErr := io.Copy(sum, io.NewSectionReader(p.file, 0, p.size))
	_, writeErr := p.file.Write(sum.Sum(nil))
	return sum.Sum(nil), errors.Join(err, readErr, writeErr)
}

func (p *pack) index(packSum []byte) []byte {
	var counts, ids, crcs, offsets, largeOffsets []byte
	var perFirstByte [256]uint32
	for _, id := range slices.Sorted(maps.Keys(p.entries)) {
		raw, _ := hex.DecodeString(id) // p.read produced the id, so it is valid hex
		at := p.entries[id]
		perFirstByte[raw[0]]++
		ids = append(ids, raw...)
		crcs = binary.BigEndian.AppendUint32(crcs, at.crc)
		const large = 1 << 31
		if at.offset < large {
			offsets = binary.BigEndian.AppendUint32(offsets, uint32(at.offset))
		} else {
			offsets = binary.BigEndian.AppendUint32(offsets, large|uint32(len(largeOffsets)/8))
			largeOffsets = binary.BigEndian.AppendUint64(largeOffsets, uint64(at.offset))
		}
	}
	var total uint32
	for _, n := range perFirstByte {
		total += n
		counts = binary.BigEndian.AppendUint32(counts, total)
	}
	index := bytes.Join([][]byte{[]byte(indexHeader), counts, ids, crcs, offsets, largeOffsets, packSum}, nil)
	sum := p.known().newHash()
	sum.Write(index)
	return sum.Sum(index)
}

// close releases the pack's resources, and removes its temporary files unless finish has renamed them.
func (p *pack) close() {
	if p.opened {
		p.known().close()
	}
	if p.file != nil {
		_ = p.file.Close()
	}
	if p.draft != nil {
		p.draft.Remove()
	}
}

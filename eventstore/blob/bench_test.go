package blob_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/eventstore/blob"
)

// sourceCode returns the start of the Go files of Go's own library, in a fixed random order.
func sourceCode(b *testing.B, size int) (text []byte) {
	var files []string
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	must(b, filepath.WalkDir(strings.TrimSpace(string(goRoot))+"/src/", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.Contains(path, "testdata") {
			files = append(files, path)
		}
		return err
	}))
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(files)) {
		content, err := os.ReadFile(files[i])
		must(b, err)
		// Only the start of a file counts, since the huge ones are generated, and compress unusually well.
		if text = append(text, content[:min(len(content), 100_000)]...); len(text) >= size {
			break
		}
	}
	return text[:size]
}

// BenchmarkSpace reports the disk that blobs take, beside their plain size.
func BenchmarkSpace(b *testing.B) {
	source := sourceCode(b, 40e6)
	cases := map[string][][]byte{
		"source of 20 kB":  slices.Collect(slices.Chunk(source, 20e3)),
		"source of 200 kB": slices.Collect(slices.Chunk(source, 200e3)),
		"source of 5 MB":   slices.Collect(slices.Chunk(source, 5e6)),
	}
	for turn := range 10 {
		output := fmt.Appendf(nil, "turn %d\n%s", turn, strings.Repeat("--- FAIL: TestOrders (0.00s): got 41, want 42\n", 250_000))
		cases["repetitive output"] = append(cases["repetitive output"], output)
		cases["a growing file"] = append(cases["a growing file"], slices.Concat(source[:20e6], bytes.Repeat([]byte("one more line\n"), turn)))
	}
	for name, blobs := range cases {
		b.Run(name, func(b *testing.B) {
			var plain, space int64
			for b.Loop() {
				f := newFolder(b)
				plain = 0
				for _, content := range blobs {
					f.put(content)
					plain += int64(len(content))
				}
				var err error
				space, err = blob.FolderSpace(b.Context(), f.dir)
				must(b, err)
			}
			b.ReportMetric(float64(plain)/1e6, "plain-MB")
			b.ReportMetric(float64(space)/1e6, "disk-MB")
		})
	}
}

// BenchmarkSpeed puts and reads blobs of source code.
func BenchmarkSpeed(b *testing.B) {
	source := sourceCode(b, 40e6)
	for _, size := range []int{5e3, 200e3, 20e6} {
		contents := slices.Collect(slices.Chunk(source, size))
		b.Run(fmt.Sprint("put ", size), func(b *testing.B) {
			f := newFolder(b)
			b.SetBytes(int64(size))
			for i := 0; b.Loop(); i++ {
				f.put(contents[i%len(contents)])
			}
		})
		b.Run(fmt.Sprint("read ", size), func(b *testing.B) {
			f := newFolder(b)
			var names []string
			for _, content := range contents[:min(len(contents), 100)] {
				name, _ := f.put(content)
				names = append(names, name)
			}
			b.SetBytes(int64(size))
			for i := 0; b.Loop(); i++ {
				content, err := f.Open(b.Context(), names[i%len(names)])
				must(b, err)
				_, err = io.Copy(io.Discard, content)
				must(b, err)
				must(b, content.Close())
			}
		})
	}
}

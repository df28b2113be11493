package dependencies

import (
	"path"
	"strings"
)

// Declared has the manifests of a snapshot, by path.
type Declared map[string]File

// A File is one version of a manifest.
type File struct {
	// ID is the object id of the file's content in the snapshot store.
	ID       string
	Sections Sections
}

// manifestAt returns the ecosystem and kind of a manifest, and the folder of the project that it belongs to. The Ecosystem
// is nil if the file is not a manifest.
func manifestAt(rel string) (_ *Ecosystem, _ Manifest, dir string) {
	ending := path.Ext(rel)
	for _, e := range ecosystems {
		for _, m := range e.Manifests {
			if !strings.HasSuffix(m.Pattern, ending) {
				continue
			}
			dir = folderOf(rel)
			if strings.Contains(m.Pattern, "/") {
				dir = folderOf(dir)
			}
			if matched, _ := path.Match(m.Pattern, relative(dir, rel)); matched { // the patterns are well formed
				return e, m, dir
			}
		}
	}
	return nil, Manifest{}, ""
}

// manifestEndings has the file extensions of all manifests. Checking it first avoids matching the patterns against most
// files of a large repository.
var manifestEndings = func() map[string]bool {
	endings := map[string]bool{}
	for _, e := range ecosystems {
		for _, m := range e.Manifests {
			endings[path.Ext(m.Pattern)] = true
		}
	}
	return endings
}()

// IsManifest reports whether a file may declare dependencies. It returns false for the manifests inside installed packages.
func IsManifest(rel string) bool {
	if !manifestEndings[path.Ext(rel)] {
		return false
	}
	e, _, _ := manifestAt(rel)
	return e != nil && !strings.Contains("/"+rel, "/node_modules/") && !strings.Contains(rel, "/site-packages/")
}

// Read parses a manifest. IsManifest(rel) has to be true.
func Read(rel, id string, content []byte) File {
	if _, m, _ := manifestAt(rel); m.Read != nil {
		return File{id, m.Read(content)}
	}
	return File{id, Sections{"": {id}}}
}

package launch

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/turnlog/turnlog/commands/runner/jsonfile"
	"github.com/turnlog/turnlog/commands/runner/launch/stage"
	"github.com/turnlog/turnlog/commands/runner/paths"
)

// A Repository describes the git repository of a workspace as it was before any agent worked there. The zero value
// means that there is no repository.
//
// A sandboxed program can commit, but cannot change anything that would later make git run a program outside the
// sandbox: its writes to the config and the hooks go to private copies. None of those copies is in the work tree.
type Repository struct {
	// Top is the top of the work tree. GitDir is that work tree's git folder, and Common is the git folder that all
	// work trees share. All three are real paths.
	Top, GitDir, Common string
	// Hooks are the real paths of the folders from which git runs hooks. A hooks folder with tracked files is part of
	// the work, and so is not listed.
	Hooks []string
	// IgnoredAbove is for a workspace that is a subfolder of Top. It lists the ignored folders outside the workspace,
	// such as a shared target or node_modules.
	IgnoredAbove []string
	// Submodules are the git folders of the submodules.
	Submodules []string
	// Included are the further config files that the repository's config includes, if a sandbox could write to them.
	Included []string
	Remotes  map[string]Remote
	// TransportDigest is a hash of the repository's own git settings, except those that are known to be harmless. A
	// change could redirect a git command that reaches a remote.
	TransportDigest string
}

// Pin returns p with the variables that make git use this repository instead of searching for one.
func (r Repository) Pin(p Policy) Policy {
	return p.With("GIT_DIR="+r.GitDir, "GIT_COMMON_DIR="+r.Common)
}

// A Remote holds the URLs of one of a repository's remotes, exactly as they are written in its config.
type Remote struct{ URLs, PushURLs []string }

// PushedTo returns the addresses that a push goes to.
func (r Remote) PushedTo() []string {
	if len(r.PushURLs) > 0 {
		return r.PushURLs
	}
	return r.URLs
}

// guardRepository adds the repository's mounts to a plan.
func (s *Sandbox) guardRepository(plan *stage.Plan) error {
	r := s.Repository
	if r.Common == "" {
		return nil
	}
	add := func(kind stage.Kind, paths ...string) { plan.Mounts = append(plan.Mounts, mountsOf(kind, paths...)...) }
	for _, folder := range []string{r.Common, r.GitDir} {
		if !paths.Within(s.Workspace, folder) || r.GitDir != r.Common {
			add(stage.Writable, folder)
		}
	}
	// Make the work tree outside the workspace read-only. If it stayed part of a layer, a change there could make the
	// check pass and then be lost.
	if !s.CanWrite(r.Top) && !paths.Within(r.Top, s.Home) && !slices.Contains(s.Layers, r.Top) {
		add(stage.ReadOnly, r.Top)
		for _, folder := range r.IgnoredAbove {
			if s.Folder != "" && !s.CanWrite(folder) && paths.Exists(folder) && paths.Real(folder) == folder {
				plan.Mounts = append(plan.Mounts, stage.Mount{Path: folder, Kind: stage.Layer, Store: s.layerStore(folder)})
			}
		}
	}
	if link := filepath.Join(r.Top, ".git"); link != r.GitDir && paths.Real(link) == link {
		add(stage.ReadOnly, link)
	}
	add(stage.Pinned, r.Top+"/.git", r.Common+"/hooks")
	add(stage.ReadOnly, r.Included...)
	plan.Forbidden = slices.DeleteFunc(slices.Clone(r.Included), paths.Exists)
	if r.GitDir != r.Common {
		add(stage.ReadOnly, r.GitDir+"/commondir", r.GitDir+"/gitdir")
	}
	// The worktrees folder is protected like the hooks, because its records say where other work trees find their
	// config, and where Turnlog merges.
	var failures []error
	for _, folder := range append([]string{r.Common + "/worktrees"}, r.Hooks...) {
		m := stage.Mount{Path: folder, Kind: stage.Layer, Store: s.storeOf(folder)}
		plan.Mounts = append(plan.Mounts, m)
		failures = append(failures, makeMountPoint(folder))
	}
	// Use both the recorded submodules and the current ones: the agent can disguise a git folder, and the user can add
	// one.
	modules := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Submodules, Submodules(r.Common)))))
	modules = slices.DeleteFunc(modules, func(folder string) bool { return !paths.Exists(folder + "/config") })
	for i, folder := range append([]string{r.Common}, modules...) {
		plan.Forbidden = append(plan.Forbidden, folder+"/commondir")
		if i > 0 {
			add(stage.ReadOnly, folder+"/hooks")
			failures = append(failures, makeMountPoint(folder+"/hooks"))
		}
		config, err := s.privateConfig(folder + "/config")
		plan.Mounts = append(plan.Mounts, config)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// makeMountPoint creates a folder to mount on if it is missing, and refuses a path that leads through a symlink. Git
// does not list an empty folder as a change. If the user cannot create the folder, the sandbox does not start.
func makeMountPoint(folder string) error {
	if paths.Real(folder) != folder {
		return fmt.Errorf("%s has become a link; put the real folder back", folder)
	}
	return os.MkdirAll(folder, 0o755)
}

// Submodules lists the git folders of the submodules below gitDir/modules, including nested ones. It follows no
// symlink.
func Submodules(gitDir string) (found []string) {
	_ = filepath.WalkDir(gitDir+"/modules", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !paths.Exists(path+"/HEAD") || !paths.Exists(path+"/config") {
			return nil //nolint:nilerr // Git cannot use an unreadable folder either.
		}
		found = append(append(found, path), Submodules(path)...)
		return filepath.SkipDir
	})
	return found
}

// configCopies returns the folder that holds the private copies of git's config files. The sandbox can write to it.
func (s *Sandbox) configCopies() string { return filepath.Join(s.Folder, "git") }

// privateConfig returns the mount that redirects a git config file to a private copy, which has no logins. A sandbox
// without a Folder gets the real file, read-only.
func (s *Sandbox) privateConfig(config string) (stage.Mount, error) {
	if s.Folder == "" {
		return stage.Mount{Path: config, Kind: stage.ReadOnly}, nil
	}
	content, err := readRegular(config)
	if err != nil {
		return stage.Mount{}, err
	}
	return s.redirectToCopy(config, s.configCopies(), []byte(withoutGitLogins(string(content))))
}

// redirectToCopy returns the mount that redirects a file to a copy in folder. It writes the copy whenever content has
// changed, and otherwise keeps what the sandbox has written to it.
func (s *Sandbox) redirectToCopy(path, folder string, content []byte) (stage.Mount, error) {
	m := stage.Mount{Path: path, Kind: stage.Redirected, Store: filepath.Join(folder, nameFor(path))}
	sum := sha256.Sum256(content)
	sumFile := s.storeOf(m.Store)
	if known, _ := os.ReadFile(sumFile); bytes.Equal(known, sum[:]) && paths.Exists(m.Store) {
		_ = os.Remove(m.Store + ".lock") // a killed git may have left its lock file
		return m, nil
	}
	return m, errors.Join(os.MkdirAll(folder, 0o700), os.MkdirAll(filepath.Dir(sumFile), 0o700),
		jsonfile.Replace(m.Store, content, 0o600), os.WriteFile(sumFile, sum[:], 0o600))
}

func readRegular(path string) ([]byte, error) {
	const largest = 64 << 20
	file, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, largest))
}

// privateCopy returns the file that receives the sandbox's writes to path, if path is the repository's config or one of
// its hooks. Otherwise it returns "".
func (s *Sandbox) privateCopy(path string) string {
	if s.Repository.Common != "" && path == s.Repository.Common+"/config" {
		return filepath.Join(s.configCopies(), nameFor(path))
	} else if slices.Contains(s.Repository.Hooks, filepath.Dir(path)) {
		return filepath.Join(stage.Upper(s.storeOf(filepath.Dir(path))), filepath.Base(path))
	}
	return ""
}

// BeginApprovedWrite must be called before a write to path that a person has approved. If the path has a private copy,
// it resets the copy to the real content, so that earlier, unapproved changes are discarded.
func (s *Sandbox) BeginApprovedWrite(path string) error {
	private := s.privateCopy(path)
	if private == "" || !paths.Exists(private) {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A copy of the config now has its logins. Without the copy's checksum, the next program gets a new one.
	return errors.Join(os.RemoveAll(s.storeOf(private)), overwrite(private, content))
}

// HasPrivateChange reports whether a path has a private copy that differs from the real file.
func (s *Sandbox) HasPrivateChange(path string) bool {
	actual, _ := os.ReadFile(path) // a missing file counts as empty
	private, err := readRegular(s.privateCopy(path))
	return err == nil && !bytes.Equal(private, actual)
}

// EndApprovedWrite must be called after an approved write. It applies the private copy's content, or its deletion, to
// the real file.
func (s *Sandbox) EndApprovedWrite(path string) error {
	private := s.privateCopy(path)
	info, err := os.Lstat(private)
	switch {
	case err != nil:
		return nil //nolint:nilerr // Nothing was written, or the path has no private copy.
	case info.Mode()&fs.ModeCharDevice != 0: // an overlay marks a deleted file with a character device
		return os.RemoveAll(path)
	}
	content, err := readRegular(private)
	if err != nil {
		return err
	}
	return jsonfile.Replace(path, content, info.Mode().Perm())
}

package launch

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/launch/proxy"
	"github.com/turnlog/turnlog/commands/runner/launch/stage"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/network"
)

// A Sandbox lists what a program can write, read and reach. The rest of the machine is readable but not writable.
// Policy.Confine creates a Sandbox.
type Sandbox struct {
	// SRT is the path of Anthropic's sandbox runtime, if that is used instead of Turnlog's own namespaces.
	SRT string
	// These three are used only with srt: the runner's own PATH, the package managers' cache folders, and Agent.Files.
	RunnerPath         string
	Caches, AgentFiles []string
	// Folder stores the writes to the layers, so that later programs see them. If it is "", the writes are discarded
	// when the program exits.
	Folder string
	// HomesApart hides from checks what agents write to the home folder and the caches. IsAgent says whether this
	// program is an agent.
	HomesApart, IsAgent bool

	// Workspace and Home are real paths, as are those in Repository, Layers, Temporary and Write.
	Workspace, Home string
	Repository      Repository
	// Layers are the folders that are mounted as overlays, so that writes never reach the real folders: the home
	// folder, the temporary folders, and caches elsewhere.
	Layers []string
	// Temporary are the layers that agents and checks share, even with HomesApart.
	Temporary []string
	// Write lists the paths and sockets that the user has made writable. Read lists paths that are readable even if
	// they lie inside a hidden folder.
	Write, Read []string
	// Absent paths appear not to exist, and Hidden paths read as empty. Both may lead through symlinks.
	Absent, Hidden []string
	// Agent is set only if the program is an agent CLI.
	Agent AgentFolder

	// Network configures the proxy. If it is nil, the program has no network but its own loopback.
	Network *proxy.Config
	// Journal is the file that records the program's network use. ReadJournal reads it.
	Journal string
	// Withheld holds the NAME=value entries of the user's environment that the program does not inherit.
	Withheld []string
}

// An AgentFolder is the folder where an agent CLI keeps its login, settings and sessions.
type AgentFolder struct {
	// Path is mounted as a layer. Its writes are kept in Store, where checks cannot see them.
	Path, Store string
	// Logins names the JSON files in the folder whose changes are synced to the real files.
	Logins []string
}

// nameFor returns a file name that is unique to a path, and starts with the path's base name for readability.
func nameFor(path string) string {
	return fmt.Sprintf("%.40s-%.6x", strings.TrimLeft(filepath.Base(path), "."), sha256.Sum256([]byte(path)))
}

// storeOf returns the folder that stores the writes to a layer, or "" if they are discarded.
func (s *Sandbox) storeOf(layer string) string {
	if s.Folder == "" {
		return ""
	}
	return filepath.Join(s.Folder, "layers", nameFor(layer))
}

// Public returns a folder of this sandbox that its programs can read but not write.
func (s *Sandbox) Public() string { return filepath.Join(s.Folder, "public") }

// proxyAddress returns the proxy's address inside a sandbox that uses Turnlog's own namespaces. It skips the ports of
// forwarded loopback hosts.
func proxyAddress(config *proxy.Config) string {
	// This port is below the ephemeral range, and is not a well-known port.
	address := network.Host{Name: "127.0.0.1", Port: 19787}
	hosts := slices.Concat(config.Hosts, config.Trusted, config.Unrecorded)
	for slices.ContainsFunc(hosts, func(host network.Host) bool { return host.IsLoopback() && host.Port == address.Port }) {
		address.Port++
	}
	return address.String()
}

// ProxyEnvironment returns the NAME=value entries that point a sandboxed program at the proxy, and that Start will add
// to its environment. With srt it returns none, because srt picks the proxy's address only at the start.
func (p Policy) ProxyEnvironment() []string {
	if p.Sandbox == nil || p.Sandbox.Network == nil || p.Sandbox.SRT != "" {
		return nil
	}
	return proxy.Environment(proxyAddress(p.Sandbox.Network), p.Env)
}

// planMounts adds the mounts and the forbidden files of the policy's sandbox to a plan.
func (p Policy) planMounts(plan *stage.Plan) error {
	s := p.Sandbox
	add := func(kind stage.Kind, paths ...string) { plan.Mounts = append(plan.Mounts, mountsOf(kind, paths...)...) }
	plan.Mounts = p.Hiding.mounts(stage.Shown)
	add(stage.Absent, s.Absent...)
	add(stage.Hidden, s.Hidden...)
	add(stage.Shown, s.Read...)
	// Most system services have their sockets in /run.
	add(stage.Empty, "/run")
	for _, path := range s.Write {
		plan.Mounts = append(plan.Mounts, stage.Mount{Path: path, Kind: stage.Writable, Sockets: true})
	}
	add(stage.Writable, s.Workspace)
	for _, folder := range p.Writable {
		add(stage.Writable, paths.Real(folder))
	}
	for _, layer := range s.Layers {
		plan.Mounts = append(plan.Mounts, stage.Mount{Path: layer, Kind: stage.Layer, Store: s.layerStore(layer)})
	}
	if s.Agent.Path != "" {
		plan.Mounts = append(plan.Mounts, stage.Mount{Path: s.Agent.Path, Kind: stage.Layer, Store: s.Agent.Store})
	}
	if s.Folder != "" {
		add(stage.Shown, s.Public())
		add(stage.Writable, s.configCopies())
	}
	// The sandbox has its own /dev, which contains no disks to hide.
	plan.Mounts = slices.DeleteFunc(plan.Mounts, func(m stage.Mount) bool { return m.Kind == stage.Hidden && filepath.Dir(m.Path) == "/dev" })
	if err := cmp.Or(s.guardRepository(plan), p.redactSettings(plan), s.Agent.makeMountPoint(s.Layers)); err != nil {
		return fmt.Errorf("cannot set up the sandbox: %w", err)
	}
	return nil
}

// makeMountPoint creates the agent's real folder, as its CLI would. That is not needed if the folder lies inside a
// layer.
func (a AgentFolder) makeMountPoint(layers []string) error {
	if a.Path == "" || withinAny(layers, a.Path) {
		return nil
	}
	return os.MkdirAll(a.Path, 0o700)
}

func withinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return paths.Within(folder, path) })
}

// CanWrite reports whether the sandbox's writes to a real path reach the machine.
func (s *Sandbox) CanWrite(path string) bool {
	return withinAny(s.Write, path) || withinAny([]string{s.Workspace, s.Repository.Common}, path)
}

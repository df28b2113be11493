package launch

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/launch/stage"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/texts"
)

// Programs need the user's shell and git settings, so those files cannot be hidden. But they often hold secrets, and a
// shell that reads its startup file would set the withheld variables again. So a sandbox gets a copy without them.

// These lists name the settings files. In order, they are relative to the home folder and to the XDG config folder.
const (
	settingsAtHome = `.profile .bashrc .bash_profile .bash_login .bash_aliases .bashrc.local .zshenv .zprofile .zshrc .zlogin .zshrc.local
		.gitconfig .gitconfig.local`
	settingsInConfig = `fish/config.fish zsh/.zshenv zsh/.zprofile zsh/.zshrc git/config`
)

var (
	// assignmentLine matches a line that only assigns a literal value, in a shell or in git's config, even if it is
	// commented out. The groups are the line's start, the name in fish, the name elsewhere, and the value.
	assignmentLine = texts.Pattern(`(?m)^([ \t#]*)(?:set +(?:-\w+ +)*(\w+) +|(?:export +|declare +-x +)?(\w+)(?:=| = ))` +
		`('[^'\n]*'|"[^"\n$\x60\\]*"|[^\s'"$\x60;&|\\()]+);?(?:[ \t]+#.*)?[ \t]*$`)
	// gitHeader matches the setting by which CI systems give git a token.
	gitHeader = texts.Pattern(`(?mi)^[ \t]*extraheader *=.*$`)
	urlLogin  = texts.Pattern(`(https?://)[^/\s"']+@`)
)

// withoutGitLogins returns a URL, or the content of git's config file, without its logins for HTTP remotes.
func withoutGitLogins(text string) string {
	return gitHeader().ReplaceAllString(urlLogin().ReplaceAllString(text, "$1"), "")
}

// SeenAddress returns a remote's address as the sandbox's programs find it in the repository's config.
func (s *Sandbox) SeenAddress(address string) string {
	if s.SRT != "" {
		return address // srt cannot replace a file
	}
	return withoutGitLogins(address)
}

// withoutSecrets returns the content of a settings file without its secrets.
//
// An assignment of a secret is replaced whole, because a placeholder as its value would override a variable that the
// program is allowed to inherit.
func withoutSecrets(content string, known secret.Redactor) string {
	content = assignmentLine().ReplaceAllStringFunc(content, func(line string) string {
		m := assignmentLine().FindStringSubmatch(line)
		if !isSecretVariable(m[2]+m[3], m[4]) {
			return line
		}
		// In a shell, `true` keeps a block from being empty. In git's config, it is a key that git does not know.
		return m[1] + "true"
	})
	return known.Text(withoutGitLogins(content))
}

// settingsFiles returns the real paths of the user's settings files that the sandbox shows by default.
func (p Policy) settingsFiles() (found []string) {
	s := p.Sandbox
	configFolder := p.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(configFolder) {
		configFolder = s.Home + "/.config"
	}
	for _, group := range [][2]string{{s.Home, settingsAtHome}, {configFolder, settingsInConfig}} {
		for name := range strings.FieldsSeq(group[1]) {
			if path := filepath.Join(group[0], name); paths.Exists(path) {
				found = append(found, paths.Real(path))
			}
		}
	}
	return slices.DeleteFunc(found, func(path string) bool {
		isInCheckout := p.View != nil && paths.Within(p.View.At, path) // the workspace has its own version there
		return isInCheckout || s.CanWrite(path) || slices.Contains(s.Read, path)
	})
}

// redactSettings adds to a plan the mounts that replace each settings file that has secrets by a copy without them.
// Like the rest of the home folder, the copies take writes.
func (p Policy) redactSettings(plan *stage.Plan) error {
	s := p.Sandbox
	if s.Folder == "" {
		return nil // this is Turnlog's own git, which has no network and starts no shell of the agent's
	}
	copies := filepath.Join(s.homeWritesFolder(), "settings")
	known := secret.Redactor{}.With(s.Withheld...)
	var failures []error
	for _, path := range p.settingsFiles() {
		content, err := readRegular(path)
		if err != nil {
			continue // the program cannot read it either
		}
		text := strings.ToValidUTF8(string(content), "\uFFFD") // as the redaction does
		if redacted := withoutSecrets(text, known); redacted != text {
			m, err := s.redirectToCopy(path, copies, []byte(redacted))
			plan.Mounts = append(plan.Mounts, m, stage.Mount{Path: copies, Kind: stage.Writable})
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

package policy

import (
	"regexp"
	"slices"
	"strings"
)

// PresetGit allows add, commit, and a push that is not forced.
const PresetGit = "git"

// Presets lists the presets.
func Presets() []string { return []string{PresetGit} }

const diffOptions = "stat shortstat numstat name-only name-status summary patch no-patch cached staged check color no-color word-diff unified diff-filter no-ext-diff "

var history = usage{short: "psw", valued: "nSG", digits: true,
	long: diffOptions + "oneline graph decorate all no-merges reverse follow pretty format abbrev-commit date= since= until= author= grep= max-count="}

var gitReaders = map[string]usage{
	"status":     {short: "sbuanol", long: "short branch porcelain untracked-files ignored"},
	"diff":       {short: "pwMU0123456789", long: diffOptions + "quiet exit-code"},
	"log":        history,
	"show":       history,
	"blame":      {short: "sw", valued: "L"},
	"ls-files":   {short: "cdmos", long: "cached modified others exclude-standard"},
	"rev-parse":  {short: "q", long: "short verify abbrev-ref show-toplevel is-inside-work-tree"},
	"merge-base": {long: "is-ancestor"},
	"grep":       {short: "cEFiIlnvw", valued: "ABCe"},
}

// With an operand, these would create or change something.
var gitListers = map[string]usage{
	"branch": {short: "arv", long: "all remotes show-current"},
	"remote": {short: "v"},
	"tag":    {short: "l", long: "list"},
}

// readByGit takes revisions for paths too, which does no harm: they lie in the workspace.
func readByGit(args []string) (paths []string, ok bool) {
	if len(args) > 0 && args[0] == "--no-pager" {
		args = args[1:]
	}
	if len(args) == 0 {
		return nil, false
	}
	if slices.Equal(args, []string{"stash", "list"}) {
		return nil, true
	}
	if u, lists := gitListers[args[0]]; lists {
		operands, ok := u.operands(args[1:])
		return nil, ok && len(operands) == 0
	}
	u, reads := gitReaders[args[0]]
	operands, ok := u.operands(args[1:])
	for _, operand := range operands {
		// REV:path names a file too, and a leading colon is magic that could name any.
		_, file, _ := strings.Cut(operand, ":")
		paths, ok = append(paths, operand, file), ok && !strings.HasPrefix(operand, ":")
	}
	return append(paths, "."), reads && ok
}

var (
	remoteName = regexp.MustCompile(`^\w[\w.-]*$`)
	// A leading + forces, and a leading : deletes.
	plainRefspec = regexp.MustCompile(`^\w[\w./-]*(:\w[\w./-]*)?$`)
)

// presetPaths reports whether words are in the git preset, and which files they name.
func presetPaths(words []string) (paths []string, ok bool) {
	if len(words) < 2 || words[0] != "git" {
		return nil, false
	}
	args := words[2:]
	switch words[1] {
	case "add":
		return usage{short: "Auv", long: "all update"}.operands(args)
	case "commit":
		if i := slices.Index(args, "-F"); i == 0 && len(args) > 1 && args[1] == "-" {
			args = args[2:]
		}
		return usage{short: "aqs", valued: "m", long: "all quiet signoff amend no-edit allow-empty message="}.operands(args)
	case "push":
		operands, ok := usage{short: "quv", long: "set-upstream quiet follow-tags"}.operands(args)
		for i, operand := range operands {
			ok = ok && (i == 0 && remoteName.MatchString(operand) || i > 0 && plainRefspec.MatchString(operand))
		}
		return nil, ok
	}
	return nil, false
}

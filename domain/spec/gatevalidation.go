package spec

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/turnlog/turnlog/domain/ci"
	"github.com/turnlog/turnlog/domain/texts"
)

// MaxRepeat is the highest value for a gate's repeat.
const MaxRepeat = 100

// MaxChecks is the most CI checks that a ci gate or barrier may require.
const MaxChecks = 100

func (v *validation) gate(at string, g *Gate) {
	hasEvidence := g.QA
	for _, kind := range []struct {
		key      string
		isSet    bool
		validate func(at string)
	}{
		{"check", !g.Check.IsZero(), func(at string) { v.text(at, g.Check.Argv()...) }},
		{"review", g.Review != nil, func(at string) { v.review(at, g.Review) }},
		{"pull_request", g.PullRequest != nil, func(at string) { v.pullRequest(at, g) }},
		{"ci", g.CI != nil, func(at string) { v.ciGate(at, g.CI) }},
		{"signal", g.Signal != "", func(at string) { v.name(at, g.Signal) }},
		{"job", g.Job != nil, v.job},
		{"signoff", g.Signoff, func(string) {}},
		{"merge", g.Merge, func(at string) { v.merge(at, g) }},
	} {
		if kind.isSet {
			hasEvidence = true
			kind.validate(at + "." + kind.key)
		}
	}
	if !hasEvidence {
		v.Add(at, "a gate needs a check, a review, a pull_request, ci, a signal, a signoff or a merge")
	}
	v.checkOptions(at, g)
}

// checkOptions validates the keys of a gate that need a check.
func (v *validation) checkOptions(at string, g *Gate) {
	need := func(key string, isSet, alsoWorkspace bool) {
		if isSet && alsoWorkspace && (g.Check.IsZero() || v.spec.Workspace.IsZero()) {
			v.Add(at+"."+key, "needs a check and a workspace")
		} else if isSet && g.Check.IsZero() {
			v.Add(at+"."+key, "needs a check")
		}
	}
	need("protect", len(g.Protect) > 0, true)
	need("guard", len(g.Guard.Patterns) > 0, true)
	need("qa", g.QA, false)
	need("repeat", g.Repeat > 0, false)
	need("baseline", g.Baseline != nil && *g.Baseline, false)
	v.patterns(at+".protect", g.Protect, "**/*_test.go")
	v.patterns(at+".guard", g.Guard.Patterns, "fixtures/**")
	v.text(at+".guard", g.Guard.Patterns...)
	if g.Repeat > MaxRepeat {
		v.Limit(at+".repeat", "%d runs are past the limit of %d", g.Repeat, MaxRepeat)
	}
}

func (v *validation) review(at string, r *Review) {
	if r.Agent.IsZero() || r.Agent.IsNone() {
		v.Add(at+".agent", "missing; use one of %s, or {command: […]}", strings.Join(v.Agents.Names(), ", "))
	}
	v.agent(at+".agent", r.Agent)
	v.text(at+".instruction", r.Instruction)
}

// ValidatePullRequest is Validate for only the pull_request of the last gate, which must have one.
func (s *Spec) ValidatePullRequest(server Server) error {
	v := validation{spec: s, Server: server}
	v.pullRequest("pull_request", s.Steps[len(s.Steps)-1].Gate)
	return v.Err()
}

func (v *validation) pullRequest(at string, g *Gate) {
	switch {
	case !v.HasForge:
		v.Add(at, "the service has no token for GitHub or GitLab; set GH_TOKEN or GITLAB_TOKEN, and restart the service if one is running; your own GitLab also needs gitlab.api in the config")
	case v.spec.Workspace.Kind() != Private:
		v.Add(at, "needs a private workspace, {from: DIR}, and an agent that Turnlog starts itself")
	case g != v.spec.Steps[len(v.spec.Steps)-1].Gate:
		v.Add(at, "only the last step can open a pull request, since that has the whole result")
	case v.spec.PinsHead():
		v.Add(at, "an earlier ci gate has the agent push; move that ci to this gate")
	case g.CI != nil && g.CI.Repo+g.CI.SHA != "":
		v.Add(at, "ci is about the request's own commit; leave out its repo and sha")
	case v.spec.Mode == ModePlan:
		v.Add(at, "plan mode changes nothing, so there would be nothing to propose")
	}
	if base := g.PullRequest.Base; base != "" && !ValidBranch(base) {
		v.Add(at+".base", "want %s", BranchRule)
	}
	v.text(at+".base", g.PullRequest.Base)
	if title := g.PullRequest.Title; utf8.RuneCountInString(title) > MaxTitle || strings.ContainsAny(title, "\r\n") {
		v.Add(at+".title", "want one line of up to %d characters", MaxTitle)
	}
	v.text(at+".title", g.PullRequest.Title)
}

// BranchRule describes the names that ValidBranch accepts, for error messages.
const BranchRule = "the name of a branch, such as main, of up to 255 bytes"

var notInBranch = texts.Pattern(`^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock(/|$)`)

// ValidBranch reports whether git takes name as a branch.
func ValidBranch(name string) bool {
	return name != "" && len(name) <= 255 && !notInBranch().MatchString(name)
}

func (v *validation) ciGate(at string, g *CIGate) {
	if _, ok := CheckNames(g.Checks); !ok {
		v.Add(at+".checks", "want the names of 1 to %d jobs, workflows or commit statuses", MaxChecks)
	}
	v.text(at, append([]string{g.Repo}, g.Checks...)...)
	switch {
	case !v.HasCI:
		v.Add(at, "no CI result could ever arrive; configure a webhook for CI, or set GH_TOKEN or GITLAB_TOKEN for the service so that it polls")
	case g.Repo != "" && !ci.ValidRepo(g.Repo):
		v.Add(at+".repo", "want a path such as acme/shop")
	case g.SHA != "" && !ci.ValidSHA(g.SHA):
		v.Add(at+".sha", "want the whole commit id, of 40 or 64 hex digits")
	case g.NeedsPin() && v.spec.Workspace.IsZero():
		v.Add(at, "needs repo and sha, or a workspace to take them from")
	}
	for i, verdict := range g.Accept {
		if !slices.Contains(ci.Verdicts(), verdict) || verdict == ci.Pending {
			v.Add(fmt.Sprintf("%s.accept[%d]", at, i), "want skipped, neutral, canceled, unknown or failure")
		}
	}
}

// CheckNames returns the names of CI checks, sorted and without duplicates. It reports false if there are none
// or too many, or if one is empty or too long.
func CheckNames(names []string) ([]string, bool) {
	isInvalid := func(name string) bool { return name == "" || len(name) > 512 }
	return slices.Compact(slices.Sorted(slices.Values(names))), len(names) > 0 && len(names) <= MaxChecks && !slices.ContainsFunc(names, isInvalid)
}

func (v *validation) job(at string) {
	if !v.Jobs {
		v.Add(at, "only a plan's capability task has a job")
	}
}

func (v *validation) merge(at string, g *Gate) {
	switch {
	case v.spec.Workspace.Kind() != OnBranch:
		v.Add(at, "needs a workspace of the form {repo: DIR, branch: NAME, base: NAME}")
	case g != v.spec.Steps[len(v.spec.Steps)-1].Gate:
		v.Add(at, "only the last step can merge, since that removes the workspace")
	case g.Check.IsZero():
		v.Add(at, "needs a check, which is run again on the merged tree")
	}
}

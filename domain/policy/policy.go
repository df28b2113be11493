// Package policy decides whether an agent's tool call is allowed, is denied, or needs a person's approval.
//
// A call is split into actions, such as each command and redirection of a shell line. The call is allowed only if every
// action is.
package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// A Category is a kind of action.
type Category string

// The categories that rules can name.
const (
	Read    Category = "read"
	Write   Category = "write"
	Delete  Category = "delete"
	Shell   Category = "shell"
	Network Category = "network"
	MCP     Category = "mcp"
	// Tool is a tool that Turnlog does not know.
	Tool Category = "tool"
	// inert is a tool that only changes the agent's internal state, such as a to-do list.
	inert Category = "inert"
)

// An Effect is the policy's decision on a call. When two effects apply, the greater one wins.
type Effect int

// The effects, from the weakest to the strictest. Skip replaces Ask in unattended mode, where nobody can be asked.
const (
	Allow Effect = iota
	Ask
	Skip
	Deny
)

// The modes decide what happens to a call that needs approval: a person is asked, the call is skipped, or it is
// allowed.
const (
	ModeAsk        = "ask"
	ModeUnattended = "unattended"
	ModeAuto       = "auto"
)

// A Grant is a person's permission for all calls of one class.
type Grant struct {
	Class, Approval, By string
}

// A Policy holds everything that affects the decisions on the calls of one turn.
type Policy struct {
	// Server and Spec are the rules of the config and of the execution.
	Server, Spec []Rule
	Presets      []string
	Mode         string
	// ReadOnly is set in plan mode.
	ReadOnly bool
	// MayRunReaders lets plan mode run commands such as cat and grep. Some agents have no other way to read a file.
	MayRunReaders bool
	// Check is the command line of the step's check, if it has one.
	Check  string
	Grants []Grant
	// Sandboxed says that the agent runs in a sandbox that has been proved to work.
	// Shell, file and network tools are then allowed by default.
	Sandboxed bool
	// OwnFolder says that the workspace is the user's own folder. A call that obviously destroys something irreversibly
	// then needs approval even in the sandbox.
	OwnFolder bool
	// Ignored is what git ignored in the workspace before the first turn:
	// relative paths, with folders ending in "/".
	Ignored []string
	// Hosts lists the hosts that a person has allowed this execution to reach.
	Hosts []string
	// Approved are the calls of this turn that a person has approved, and that may still be running.
	Approved []Call
	Place
}

// A Ruling is the decision on one call.
type Ruling struct {
	Effect Effect
	// Rule names the rule or default that decided, and Reason explains the decision to people.
	Rule, Reason string
	// Approver is the person whose grant allows the call, if a grant does.
	Approver string
	// Class is the class that approve_all on this call would grant. Grantable says whether that grant alone would have
	// allowed the call.
	Class     string
	Grantable bool
	// Dir is where the call runs, or "" if that is not known.
	// Paths are the files that it writes or deletes.
	Dir   string
	Paths []string
	// Subject identifies what the call does. Two calls have the same Subject only if an approval of one is valid for
	// the other.
	Subject string
	// Commands are the shell lines in the call.
	Commands []string
	// Overwrites are the existing files that the call would replace. They are listed only if the Effect is Ask.
	Overwrites []Overwrite
}

// A verdict is the decision on one action.
type verdict struct {
	effect       Effect
	rule, reason string
	approver     string
	// firm marks an Ask that neither a grant nor auto mode can turn into an Allow.
	firm bool
}

// Judge decides on a call. Outside a sandbox, a call that it cannot analyse needs approval by default.
func (p *Policy) Judge(c Call) Ruling {
	if isRequest(c.Tool) {
		return p.judgeRequest(c)
	}
	parts := p.split(c)
	parts.actions = append(parts.actions, p.losses(parts.dir, parts.commands...)...)
	if p.Workspace == "" {
		p = p.withCallDirs(c, parts.dir)
	}
	r := Ruling{Class: parts.class, Grantable: true, Dir: parts.shownDir(), Commands: parts.commands}
	j := judge{Policy: p, check: p.checkActions()}
	j.isCheck = p.Check != "" && parts.plain && parts.dir == p.Workspace && slices.Equal(parts.commands, []string{strings.TrimSpace(p.Check)})
	var worst verdict
	for i, a := range parts.actions {
		v := p.applyGrantsAndMode(j.action(a), a)
		if i == 0 || v.outranks(worst) {
			worst = v
		}
		r.Grantable = r.Grantable && (v.effect == Allow || !v.firm && a.class() == r.Class)
		if (a.category == Write || a.category == Delete) && a.doubt == "" && !slices.Contains(r.Paths, a.path.real) {
			r.Paths = append(r.Paths, a.path.real)
		}
	}
	r.Effect = worst.effect
	r.Rule = worst.rule
	r.Reason = worst.reason
	if r.Effect == Ask {
		r.Overwrites = j.overwrites(parts.actions)
		r.Reason += overwriteWarning(r.Overwrites)
	}
	r.Approver = worst.approver
	r.Subject = parts.subject(c.Tool)
	return r
}

// withCallDirs returns a copy of the policy whose relative patterns apply to the directories of a call.
func (p *Policy) withCallDirs(c Call, runsIn string) *Policy {
	own := *p
	own.callDirs = []string{".", path.Clean(c.Dir), p.callDir(c), runsIn}
	return &own
}

// outranks reports whether v explains a call's ruling better than other. The stricter effect wins. With equal effects,
// a verdict from a rule or a person wins over a default.
func (v verdict) outranks(other verdict) bool {
	weight := func(v verdict) int {
		switch {
		case v.firm || v.approver != "":
			return 2
		case isDefault(v.rule):
			return 0
		}
		return 1
	}
	return v.effect > other.effect || v.effect == other.effect && weight(v) > weight(other)
}

// applyGrantsAndMode turns an Ask into an Allow if a grant or auto mode covers the action, or into a Skip in unattended
// mode.
func (p *Policy) applyGrantsAndMode(v verdict, a action) verdict {
	if v.effect != Ask {
		return v
	}
	granted := slices.IndexFunc(p.Grants, func(g Grant) bool { return g.Class == a.class() })
	switch {
	case !v.firm && granted >= 0:
		g := p.Grants[granted]
		return verdict{rule: fmt.Sprintf("grant %s: all %s, by %s", g.Approval, g.Class, g.By), approver: g.By}
	case !v.firm && p.Mode == ModeAuto:
		return verdict{rule: "mode: auto"}
	case p.Mode == ModeUnattended:
		return verdict{effect: Skip, rule: "mode: unattended", reason: "in unattended mode nobody is asked, and " + v.reason}
	}
	return v
}

package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/domain/network"
	"github.com/turnlog/turnlog/domain/policy"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/spec"
)

// goalFlags are the flags of run that describe an execution without a spec file.
type goalFlags struct {
	*pflag.FlagSet
	options          spec.RunOptions
	pullRequest      spec.PullRequest
	pr, noGate       bool
	allow, ci, hosts []string
	sandbox          string
}

func newGoalFlags() *goalFlags {
	g := &goalFlags{FlagSet: newFlagSet(), options: spec.DefaultRunOptions()}
	g.StringVar(&g.options.Agent, "agent", "", "the agent's `name`: claude, codex, gemini, cursor, or one from your config")
	g.StringVar(&g.options.Check, "check", "", "the shell `command` that has to pass, such as 'npm test'")
	g.Float64Var((*float64)(&g.options.Budget.CostUSD), "cost", 0, "stop after spending this many `dollars`; by default there is no cap")
	g.IntVar((*int)(&g.options.Budget.Turns), "turns", int(g.options.Budget.Turns), "stop after this `number` of turns, which are calls of the agent")
	flagGroup{title: "What else shows that the work is done"}.add(g.FlagSet, g.gateFlags)
	flagGroup{title: "Where the work starts, and where its result goes"}.add(g.FlagSet, g.workspaceFlags)
	flagGroup{title: "What the agent may do"}.add(g.FlagSet, g.permissionFlags)
	flagGroup{title: "For long work"}.add(g.FlagSet, g.longWorkFlags)
	return g
}

func (g *goalFlags) gateFlags(f *pflag.FlagSet) {
	o := &g.options
	f.StringVar(&o.Review, "review", "", "the `name` of a second agent, which has to approve the diff")
	f.StringSliceVar(&g.ci, "ci", nil, "the CI checks with these `names` have to pass on the pushed commit; without --pr, the agent pushes it")
	f.IntVar(&o.Repeat, "repeat", 0, "the check has to pass this `number` of times in a row")
	f.StringArrayVar(&o.Protect, "protect", nil, "files that match this `pattern` must not change; may be repeated")
	f.BoolVar(&o.NoGuard, "no-guard", false, "accept a check that passes only because the agent changed the tests")
	f.BoolVar(&g.noGate, "no-gate", false, "run one turn with no check, and take the agent's word")
}

func (g *goalFlags) workspaceFlags(f *pflag.FlagSet) {
	o := &g.options
	f.StringVar(&o.Folder, "workspace", ".", "the `folder` to work on")
	f.StringVar(&o.Setup, "setup", "", "a shell `command` to run before the first turn, such as 'npm ci'")
	f.StringVar(&o.Branch, "branch", "", "start from the last commit, and leave the result on a new branch of this `name`")
	f.StringVar(&o.Fetch, "fetch", "", "start from this `branch` of the remote, and leave the result on a new branch")
	f.BoolVar(&g.pr, "pr", false, "start from the last commit, push the result, and open a pull request")
	f.StringVar(&g.pullRequest.Base, "base", "", "with --pr: the `branch` to merge into; by default the one that the work starts from")
	f.BoolVar(&g.pullRequest.Draft, "draft", false, "with --pr: open it as a draft")
	f.BoolVar(&o.InPlace, "in-place", false, "let the agent edit your folder itself, and not a private copy")
}

func (g *goalFlags) permissionFlags(f *pflag.FlagSet) {
	o := &g.options
	f.StringSliceVar(&g.hosts, "host", nil, "let the sandbox reach this `host`, such as api.example.com or localhost:5432; may be repeated")
	f.StringVar(&g.sandbox, "sandbox", "", "the sandbox's `mode`: on or off; by default it is on for claude, codex and gemini")
	f.StringVar(&o.Approvals.Mode, "approvals", o.Approvals.Mode, "the `mode` for an action that needs your approval: ask you, skip it (unattended) or allow it (auto)")
	f.StringArrayVar(&g.allow, "allow", nil, "shell commands that match this `pattern`, such as 'make *', need no approval; may be repeated")
	f.StringSliceVar(&o.Approvals.Presets, "preset", nil, "the `name` of a set of rules; the set 'git' allows add, commit, and a push that is not forced")
	f.BoolVar(&o.PlanMode, "plan", false, "the agent may only read, and answers with a plan")
}

func (g *goalFlags) longWorkFlags(f *pflag.FlagSet) {
	o := &g.options
	f.StringVar(&o.ID, "id", "", "give the work this `id`; if you repeat the command, it only shows the progress of that work")
	f.StringSliceVar(&o.Fallback, "fallback", nil, "the `names` of agents that go on while the first is at its usage limit")
	f.IntVar((*int)(&o.Budget.Tokens), "tokens", 0, "stop after this `number` of tokens, input and output together")
	f.DurationVar((*time.Duration)(&o.Budget.TurnTimeout), "turn-timeout", time.Duration(o.Budget.TurnTimeout), "the longest that one turn may run")
}

// read returns the spec that run's argument stands for: with --agent one built from the flags, and
// otherwise the one in that file. locate adds the position in the file to a later validation error.
func (g *goalFlags) read(arg string) (toRun runSpec, locate func(error) error, err error) {
	if _, err := os.Stat(arg); err == nil && g.options.Agent != "" && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(arg))) {
		return nil, nil, refusal("%s is a file, and --agent goes with a goal; name the agent in the file", arg)
	}
	if g.options.Agent != "" {
		built, err := g.buildSpec(arg)
		return executionSpec{built}, func(err error) error { return err }, err
	}
	g.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			err = refusal("--%s goes with --agent and a goal; with a spec file, set it in that file", f.Name)
		}
	})
	if _, statErr := os.Stat(arg); err == nil && statErr != nil && strings.Contains(arg, " ") {
		err = refusal("no spec file is named %q; to give a goal, add --agent and --check", arg)
	}
	if err != nil {
		return nil, nil, err
	}
	toRun, doc, err := readSpecFile(arg)
	return toRun, doc.Locate, err
}

func (g *goalFlags) buildSpec(goal string) (spec.Spec, error) {
	o := g.options
	o.Goal, o.CI = goal, checkNames(g.ci)
	if !o.InPlace {
		o.Folder = cmp.Or(o.Folder, ".")
	}
	if g.pr {
		o.PullRequest = &g.pullRequest
	}
	if g.Changed("branch") && o.Branch == "" {
		return spec.Spec{}, refusal("--branch needs a name, such as fix/login")
	}
	for _, pattern := range g.allow {
		// An empty pattern would allow every shell command.
		if strings.TrimSpace(pattern) == "" {
			return spec.Spec{}, refusal("--allow needs a pattern, such as 'npm test *'")
		}
		o.Approvals.Rules = append(o.Approvals.Rules, policy.Rule{Allow: policy.Shell, Command: pattern})
	}
	var sandboxErr error
	o.Sandbox, sandboxErr = g.readSandbox()
	anchor, anchorErr := config.AnchorAt(".")
	return o.Spec(anchor), cmp.Or(sandboxErr, g.checkBudget(o.Budget), g.checkGate(o), anchorErr)
}

func (g *goalFlags) readSandbox() (spec.Sandbox, error) {
	mode := spec.SandboxMode(strings.ToLower(g.sandbox))
	switch {
	case g.Changed("sandbox") && mode != spec.SandboxOn && mode != spec.SandboxOff:
		return spec.Sandbox{}, refusal("--sandbox: want on or off, found %.40q", g.sandbox)
	case len(g.hosts) == 0:
		return spec.Sandbox{Mode: mode}, nil
	case mode == spec.SandboxOff:
		return spec.Sandbox{}, refusal("--host opens a host in the sandbox, and with --sandbox off there is none; leave one of them out")
	}
	for _, host := range g.hosts {
		if _, err := network.ParseHost(host); err != nil {
			return spec.Sandbox{}, refusal("--host %v", err)
		}
	}
	return spec.Sandbox{Mode: spec.SandboxOn, Access: spec.Access{Hosts: g.hosts}}, nil
}

func (g *goalFlags) checkBudget(b spec.Budget) error {
	switch {
	case b.CostUSD > pricing.MaxCostUSD:
		return refusal("--cost is past the limit of $%d", int(pricing.MaxCostUSD))
	case g.Changed("tokens") && b.Tokens <= 0:
		return refusal("--tokens has to be above zero")
	case b.Turns <= 0 || b.TurnTimeout <= 0 || g.Changed("cost") && !(b.CostUSD > 0):
		return refusal("--turns, --turn-timeout and --cost have to be above zero")
	}
	return nil
}

func (g *goalFlags) checkGate(o spec.RunOptions) error {
	hasCheck := strings.TrimSpace(o.Check) != ""
	switch {
	case !hasCheck && len(o.Protect) > 0:
		return refusal("--protect needs --check: it is the gate that looks at protected files")
	case !hasCheck && (o.NoGuard || g.Changed("repeat")):
		return refusal("--no-guard and --repeat need --check")
	case g.Changed("repeat") && (o.Repeat < 1 || o.Repeat > spec.MaxRepeat):
		return refusal("--repeat: want a number from 1 to %d, found %d", spec.MaxRepeat, o.Repeat)
	case g.Changed("review") && o.Review == "":
		return refusal("--review needs the name of an agent, such as codex")
	case !g.pr && (g.pullRequest.Draft || g.Changed("base")):
		return refusal("--base and --draft need --pr")
	case !g.noGate && !o.HasEvidence():
		return refusal("say what shows that the work is done: --check 'COMMAND', --ci NAMES, --review AGENT, or --no-gate to take the agent's word")
	}
	return nil
}

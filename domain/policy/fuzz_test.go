package policy_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/policy"
)

// The oracle is the shell parser's own walk, which finds commands wherever they are nested.
func FuzzALineThatRunsAnUnknownProgramIsNeverAllowed(f *testing.F) {
	for _, seed := range []string{"ls; evil", "echo \"$(evil)\"", "cat <<E\n`evil`\nE", "ls > $(evil)", "if ls; then evil; fi", "echo ${a:-$(evil)}", "[[ -f $(evil) ]]", "ls | (cd sub && evil) &", "echo evil"} {
		f.Add(seed)
	}
	p := policy.Policy{Place: place(f), Presets: []string{"git"}}
	f.Fuzz(func(t *testing.T, line string) {
		file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
		if r := p.Judge(call(line)); r.Effect != policy.Allow || !slices.Equal(r.Commands, []string{line}) || !utf8.ValidString(line) {
			return
		} else if err != nil {
			t.Fatalf("it is allowed, and is no shell: %v", err)
		}
		for node := range syntax.Preorder(file) {
			if c, ok := node.(*syntax.CallExpr); ok && len(c.Args) > 0 && strings.Contains(c.Args[0].Lit(), "evil") {
				t.Error("it is allowed")
			}
		}
	})
}

// A rule that is valid and allows a call also catches that call as a denial.
func FuzzRules(f *testing.F) {
	f.Add("A= make", "", "A= make")
	f.Add("a=(1) b[2]=3 c", "", "c")
	f.Add("A=* *", "", "A=1 env")
	f.Add("", "~/**", `write {"path":"~/A"}`)
	f.Add("", "/etc/[^a-z]*", `write {"path":"/etc/Hosts"}`)
	f.Add("/bin/* -x", "", "/bin/a/b -x")
	f.Add("docker*prune", "", "docker system prune")
	f.Add("go test *", "", "go test ./...")
	f.Add("A=b make", "", "A=b make")
	f.Add("", "../{x,y}/**", `write {"path":"../x/a"}`)
	f.Add("", "/etc/[a-z]*", `write {"path":"/etc/hosts"}`)
	where := place(f)
	f.Fuzz(func(t *testing.T, command, pattern, text string) {
		category := policy.Shell
		if pattern != "" {
			category = policy.Write
		}
		allow, deny := []policy.Rule{{Allow: category, Command: command, Path: pattern}}, []policy.Rule{{Deny: category, Command: command, Path: pattern}}
		var flaws fault.List
		policy.ValidateRules(&flaws, "rules", allow)
		if flaws.Err() != nil {
			return
		}
		allowed := (&policy.Policy{Place: where, Spec: allow}).Judge(call(text))
		denied := (&policy.Policy{Place: where, Spec: allow, Server: deny}).Judge(call(text))
		if allowed.Effect == policy.Allow && strings.HasPrefix(allowed.Rule, "spec: ") && denied.Effect == policy.Allow {
			t.Errorf("%s goes before the server's denial", denied.Rule)
		}
	})
}

func FuzzNoRuleLetsARequestOutOfTheSandbox(f *testing.F) {
	for _, seed := range []string{`{"host":"a.example"}`, `{"command":"make","cwd":"sub"}`, `{"command":"ls","host":"a","host":"b"}`, `{"command":" ","cwd":"\u0000"}`, `[`} {
		f.Add([]byte(seed))
	}
	p := policy.Policy{Place: place(f), Sandboxed: true, Mode: policy.ModeAuto, Check: "make",
		Spec: []policy.Rule{{Allow: "shell"}, {Allow: "network"}, {Allow: "tool"}}, Grants: []policy.Grant{{Class: "shell"}, {Class: "network"}, {}}}
	f.Fuzz(func(t *testing.T, args []byte) {
		for _, tool := range []string{policy.ToolRequestHost, policy.ToolRequestRun} {
			if r := p.Judge(policy.Call{Tool: tool, Args: args}); r.Effect == policy.Allow || r.Grantable {
				t.Errorf("%s: %+v", tool, r)
			}
		}
	})
}

func FuzzTheGitPresetAllowsOnlyPlainPushes(f *testing.F) {
	for _, seed := range []string{plainPush, forcedPush, deletingPush, pushToMain, "--force", plainPush + " " + pushToMain, "main", "$(x)'"} {
		f.Add(seed)
	}
	p := policy.Policy{Place: place(f), Sandboxed: true, Presets: []string{"git"}, Spec: []policy.Rule{{Deny: "shell", Command: "git push * main"}}}
	f.Fuzz(func(t *testing.T, ref string) {
		// The runner passes on only refspecs of this form, in which the agent chooses the end.
		for source, isPlain := range map[string]bool{"5a5a": true, "+5a5a": false, "": false} {
			args, _ := json.Marshal(policy.PushRequest{Command: policy.Quote("git", "push", "origin", source+":refs/heads/"+ref)})
			r := p.Judge(policy.Call{Tool: policy.ToolPush, Args: args})
			mayPass := isPlain && ref != "main" && !strings.ContainsAny(ref, ": \n*")
			if r.Effect != policy.Deny && (r.Effect != policy.Allow || !mayPass) {
				t.Errorf("%s: %+v", args, r)
			}
		}
	})
}

package codex

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/commands/runner/agent/agenttest"
	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/domain/pricing"
	"github.com/turnlog/turnlog/domain/spec"
	"github.com/turnlog/turnlog/domain/work"
)

// A conversation plays the app server to a run.
type conversation struct {
	*run
	sent     bytes.Buffer
	outcomes []work.CallOutcome
	killed   bool
	meter    agenttest.Meter
	running  []int
}

// converse goes as far as the list of the thread's hooks.
func converse(before work.Session) *conversation {
	c := &conversation{run: newRun(&agent.Call{Hook: agent.Hook{Executable: "turnlog"}, Progress: func(string) {}}, "the prompt")}
	c.meter = agenttest.Meter{}
	c.call.Meter, c.call.ToolsRunning = c.meter, func(count int) { c.running = append(c.running, count) }
	c.resumed, c.totals = before.ID, before.Totals
	c.rpc.Out, c.shutDown, c.kill = &c.sent, func() {}, func() { c.killed = true }
	c.calls.record = func(o work.CallOutcome) { c.outcomes = append(c.outcomes, o) }
	_, _ = io.Copy(&c.sent, c.initializeRequest())
	c.respond("initialize", `{"userAgent":"turnlog/0.1.2 (Linux)"}`)
	c.listHooks(`"trustStatus":"untrusted"`)
	c.respond("thread/resume", `{"thread":{"id":"t"},"model":"first"}`)
	c.respond("thread/start", `{"thread":{"id":"t"}}`)
	return c
}

const trusted = `"trustStatus":"trusted","enabled":true`

func inTurn() *conversation {
	c := converse(work.Session{})
	c.listHooks(trusted)
	c.notify("turn/started", `{"threadId":"t"}`)
	c.sent.Reset()
	return c
}

func (c *conversation) respond(method, result string) {
	c.read(fmt.Appendf(nil, `{"id":"turnlog:%s","result":%s}`, method, result))
}

func (c *conversation) notify(method, params string) {
	c.read(fmt.Appendf(nil, `{"method":%q,"params":%s}`, method, params))
}

func (c *conversation) listHooks(state string) {
	c.respond("hooks/list", fmt.Sprintf(`{"data":[{"hooks":[{"key":"theirs","source":"project","command":"./guard","currentHash":"1","displayOrder":0},
		{"key":"ours","source":"sessionFlags","command":%q,"currentHash":"2","displayOrder":1,%s}]}]}`, permissionHookCommand(c.call.Hook, c.handoffDir), state))
}

func (c *conversation) gate(id, status string) {
	c.notify("hook/completed", fmt.Sprintf(`{"run":{"id":"pre-tool-use:1:/flags:%s","eventName":"preToolUse","source":"sessionFlags","sourcePath":"/flags","status":%q}}`, id, status))
}

// reported ends the process, and puts each outcome in a line.
func (c *conversation) reported() (lines []string) {
	c.calls.finishAll()
	for _, o := range c.outcomes {
		lines = append(lines, fmt.Sprintf("%s %s ran=%t failed=%t unoffered=%t by=%s", o.CallID, o.Tool, o.Ran, o.Failed, o.Unoffered, o.BlockedBy))
	}
	return lines
}

func TestThePromptGoesOnlyToAThreadThatRunsTheGate(t *testing.T) {
	for state, want := range map[string]bool{
		trusted: true,
		`"trustStatus":"trusted","enabled":false`:  false,
		`"trustStatus":"untrusted","enabled":true`: false,
		`"trustStatus":"modified","enabled":true`:  false,
		`"trustStatus":7,"enabled":true`:           false,
		`"enabled":true`:                           false,
	} {
		c := converse(work.Session{})
		c.listHooks(state)
		if sent := c.sent.String(); strings.Contains(sent, "the prompt") != want || c.killed == want || strings.Contains(sent, "theirs") {
			t.Errorf("%s: killed is %t after sending\n%s", state, c.killed, sent)
		}
		if !want && c.result().Error.Category != work.CategorySetup {
			t.Errorf("%s: %+v", state, c.result().Error)
		}
	}
}

func TestLeaveIsGivenOnlyForWhatTheGateAllowed(t *testing.T) {
	const (
		command = `"item/commandExecution/requestApproval","params":{"itemId":"a","kind":"command"}`
		mcp     = `"mcpServer/elicitation/request","params":{"serverName":"shop","_meta":{"codex_approval_kind":"mcp_tool_call"}}`
	)
	for _, test := range []struct {
		hook, request, want string
		killed              bool
	}{
		{"completed", command, `"decision":"accept"`, false},
		{"failed", command, `"decision":"decline"`, false},
		{"blocked", command, `"decision":"decline"`, false},
		{"", command, `"decision":"decline"`, true},
		{"completed", strings.Replace(command, `"command"`, `"writeStdin"`, 1), `"decision":"decline"`, false},
		{"completed", `"item/fileChange/requestApproval","params":{"itemId":"a"}`, `"decision":"accept"`, false},
		{"completed", `"item/fileChange/requestApproval","params":[]`, `"decision":"decline"`, true},
		{"completed", mcp, `"action":"accept"`, false},
		{"failed", mcp, `"action":"decline"`, false},
		{"completed", strings.Replace(mcp, "shop", "bank", 1), `"action":"decline"`, false},
		{"completed", `"mcpServer/elicitation/request","params":{"serverName":"shop"}`, `"action":"decline"`, false},
		{"completed", `"item/permissions/requestApproval","params":{"itemId":"a"}`, `"error"`, false},
	} {
		c := inTurn()
		if test.hook != "" {
			c.gate("a", test.hook)
		}
		c.notify("item/started", `{"item":{"type":"mcpToolCall","id":"a","server":"shop","tool":"order"}}`)
		c.read([]byte(`{"id":0,"method":` + test.request + `}`))
		if sent := c.sent.String(); !strings.HasPrefix(sent, `{"id":0,`) || !strings.Contains(sent, test.want) || c.killed != test.killed {
			t.Errorf("hook %q, %s: killed is %t after %s", test.hook, test.request, c.killed, sent)
		}
	}
}

func TestEveryCallIsReportedOnce(t *testing.T) {
	c := inTurn()
	show := func(event, id, fields string) { c.notify("item/"+event, `{"item":{"id":"`+id+`",`+fields+`}}`) }
	for _, id := range []string{"ok", "novel", "unshown", "lingers"} {
		c.gate(id, "completed")
	}
	c.gate("denied", "blocked")
	show("started", "ok", `"type":"commandExecution"`)
	show("started", "lingers", `"type":"commandExecution"`)
	show("completed", "ok", `"type":"commandExecution","status":"completed","aggregatedOutput":null`)
	show("completed", "novel", `"type":"teleport"`)
	show("completed", "thought", `"type":"reasoning"`)
	show("completed", "ungated", `"type":"fileChange","status":"failed","changes":[{"path":"/a"}]`)
	show("completed", "search", `"type":"webSearch","query":"go"`)
	c.notify("hook/completed", `{"run":{"id":"pre-tool-use:0:/a:b.toml:x:y","eventName":"preToolUse","source":"project","sourcePath":"/a:b.toml","displayOrder":0,"status":"blocked"}}`)
	c.gate("x:y", "completed")
	c.notify("thread/tokenUsage/updated", `{"threadId":"t"}`)
	want := []string{
		"ok Bash ran=true failed=false unoffered=false by=",
		"novel a tool ran=true failed=false unoffered=false by=",
		"ungated apply_patch ran=true failed=true unoffered=false by=",
		"search web_search ran=true failed=false unoffered=true by=",
		"x:y a tool ran=false failed=false unoffered=false by=./guard",
		"unshown a tool ran=false failed=false unoffered=false by=",
		"lingers Bash ran=true failed=true unoffered=false by=",
	}
	if want := []int{1, 2, 3, 4, 3, 2, 0}; !slices.Equal(c.running, want) { // the command that lingers does not count
		t.Errorf("tools running: %v", c.running)
	}
	if got := c.reported(); !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestAResumedTurnIsReadPastUnknownLines(t *testing.T) {
	c := converse(work.Session{ID: "t", Totals: pricing.Usage{InputTokens: 1000, OutputTokens: 100}})
	c.listHooks(trusted)
	usage := func(total, last string) {
		c.notify("thread/tokenUsage/updated", `{"threadId":"t","tokenUsage":{"total":{`+total+`},"last":{`+last+`}}}`)
	}
	c.notify("turn/started", `{"threadId":"t"}`)
	usage(`"inputTokens":1000,"outputTokens":100`, `"inputTokens":700,"outputTokens":70`)
	usage(`"inputTokens":1200,"outputTokens":105`, `"inputTokens":200,"cachedInputTokens":150,"outputTokens":5`)
	c.notify("model/rerouted", `{"toModel":"second"}`)
	for range 2 {
		usage(`"inputTokens":1500,"outputTokens":120`, `"inputTokens":300,"cacheWriteInputTokens":40,"outputTokens":15`)
	}
	if want := (agenttest.Meter{"first": {Input: 200, Cached: 150, Output: 5}, "second": {Input: 300, CacheWritten: 40, Output: 15}}); !maps.Equal(c.meter, want) {
		t.Errorf("metered %+v", c.meter)
	}
	c.notify("thread/tokenUsage/updated", `{"threadId":"other","tokenUsage":{"total":{"inputTokens":9}}}`)
	c.notify("item/completed", `{"item":{"type":"agentMessage","id":"m","text":"Done."}}`)
	for _, line := range []string{"not JSON", "[]", "{}", `{"id":"turnlog:hooks/list","result":{}}`, `{"method":"new/thing","params":3}`, `{"method":"item/completed","params":{"item":7}}`} {
		c.read([]byte(line))
	}
	c.notify("turn/completed", `{"threadId":"t","turn":{"status":"completed","error":null}}`)
	c.notify("turn/completed", `{"threadId":"other","turn":{"status":"failed"}}`)
	got := c.result()
	if got.Error != nil || got.Summary != "Done." || got.AgentSession != "t" || got.AgentVersion != "0.1.2" ||
		got.Usage != (pricing.Usage{InputTokens: 500, OutputTokens: 20}) || got.SessionTotals.InputTokens != 1500 {
		t.Errorf("%+v", got)
	}
}

func TestErrorsAreClassifiedByTheirFields(t *testing.T) {
	for info, want := range map[string]work.Category{
		`"unauthorized"`: work.CategoryAuth,
		`{"httpConnectionFailed":{"httpStatusCode":403}}`:          work.CategoryAuth,
		`{"httpConnectionFailed":{"httpStatusCode":402}}`:          work.CategoryBilling,
		`{"httpConnectionFailed":{"httpStatusCode":400}}`:          work.CategoryModel,
		`"contextWindowExceeded"`:                                  work.CategoryContextFull,
		`"cyberPolicy"`:                                            work.CategoryModel,
		`{"responseTooManyFailedAttempts":{"httpStatusCode":429}}`: work.CategoryRateLimit,
		`{"responseStreamDisconnected":{"httpStatusCode":null}}`:   work.CategoryNetwork,
		`"usageLimitExceeded"`:                                     work.CategoryBilling,
		`"projectSpendLimitExceeded"`:                              work.CategoryBilling,
		`"serverOverloaded"`:                                       work.CategoryNetwork,
		`{"somethingNew":{}}`:                                      work.CategoryUnknown,
		`null`:                                                     work.CategoryUnknown,
	} {
		c := inTurn()
		c.notify("turn/completed", `{"threadId":"t","turn":{"status":"failed","error":{"message":"401 rate limit","codexErrorInfo":`+info+`}}}`)
		if got := c.result().Error; got.Category != want {
			t.Errorf("%s: %+v, want %s", info, got, want)
		}
	}
}

func TestAUsageLimitLastsUntilEveryFullWindowIsReset(t *testing.T) {
	for weekly, want := range map[int]int64{40: 1800000000, 100: 1800500000} {
		c := inTurn()
		c.notify("account/rateLimits/updated", fmt.Sprintf(`{"rateLimits":{"primary":{"usedPercent":100,"resetsAt":1800000000},"secondary":{"usedPercent":%d,"resetsAt":1800500000}}}`, weekly))
		c.notify("account/rateLimits/updated", `{"rateLimits":{"limitId":"other","primary":{"usedPercent":100,"resetsAt":1900000000}}}`)
		c.notify("account/rateLimits/updated", `{"rateLimits":{"limitId":"codex","primary":{"usedPercent":100,"resetsAt":null},"secondary":null}}`)
		c.notify("turn/completed", `{"threadId":"t","turn":{"status":"failed","error":{"message":"limit","codexErrorInfo":"usageLimitExceeded"}}}`)
		if got := c.result().Error; got.Category != work.CategoryRateLimit || !got.RetryAt.Equal(time.Unix(want, 0)) {
			t.Errorf("at %d%% of the week: %+v", weekly, got)
		}
	}
}

func TestCodexIsAskedForAResetThatNoUpdateGave(t *testing.T) {
	c := inTurn()
	c.notify("account/rateLimits/updated", `{"rateLimits":{"limitId":"premium"}}`)
	c.notify("turn/completed", `{"threadId":"t","turn":{"status":"failed","error":{"message":"limit","codexErrorInfo":"usageLimitExceeded"}}}`)
	c.respond("account/rateLimits/read", `{"rateLimits":{},"rateLimitsByLimitId":{"premium":{"primary":{"usedPercent":100,"resetsAt":1800000000}}}}`)
	if got := c.result().Error; got.Category != work.CategoryRateLimit || got.RetryAt.Unix() != 1800000000 {
		t.Errorf("%+v", got)
	}
}

func TestAResetInAMessageIsInLocalTime(t *testing.T) {
	now := time.Date(2030, 3, 1, 9, 0, 0, 0, time.FixedZone("", 2*60*60))
	for message, want := range map[string]time.Time{
		"Try again at 3:04 PM.":                           time.Date(2030, 3, 1, 13, 5, 0, 0, time.UTC),
		"Upgrade or try again at Mar 2nd, 2030 12:30 AM.": time.Date(2030, 3, 1, 22, 31, 0, 0, time.UTC),
		"Try again later.":                                {},
	} {
		if got := resetIn(message, now); !got.Equal(want) {
			t.Errorf("%s: %v", message, got)
		}
	}
}

func TestAnEarlyExitIsAnError(t *testing.T) {
	for want, r := range map[work.Category]*run{work.CategorySetup: newRun(&agent.Call{}, "x"), work.CategoryUnknown: inTurn().run} {
		r.exit = keeper.Exit{Code: 1}
		r.stderr.Add("its last words")
		if got := r.result().Error; got.Category != want || !strings.Contains(got.Message, "its last words") {
			t.Errorf("%+v, want %s", got, want)
		}
	}
}

func TestArgsChooseOnlyWhatLeavesTheGateAlone(t *testing.T) {
	got, err := chosenSettings(strings.Fields(`--model a"b -c model_reasoning_effort=high --config=mcp_servers.shop.command=shop`))
	if want := []string{`model="a\"b"`, "model_reasoning_effort=high", "mcp_servers.shop.command=shop"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("%q, %v", got, err)
	}
	for _, args := range []string{
		"--dangerously-bypass-hook-trust", "--disable hooks", "--profile loose", "--listen off", "proxy", "--model", "-cfeatures.hooks=false",
		"-c features.hooks=false", "--config=hooks.state={}", "-c web_search=live", "-c projects.x.trust_level=trusted", "-m a proxy",
	} {
		if _, err := (Driver{}).Program(spec.Agent{Args: strings.Fields(args)}); err == nil {
			t.Errorf("%s is accepted", args)
		}
	}
}

func TestOnlyASilentSuccessOfTheHookAllows(t *testing.T) {
	for executable, allows := range map[string]bool{"true": true, "false": false, "echo": false, filepath.Join(t.TempDir(), "it's gone"): false} {
		var reason strings.Builder
		cmd := exec.Command("/bin/sh", "-c", permissionHookCommand(agent.Hook{Executable: executable}, "left"))
		cmd.Stderr = &reason
		err := cmd.Run()
		if denies := cmd.ProcessState.ExitCode() == 2 && reason.Len() > 0; (err == nil) != allows || denies == allows {
			t.Errorf("%s: %v, %q", executable, err, reason.String())
		}
	}
}

func TestReadable(t *testing.T) {
	for line, want := range map[string]string{
		`{"method":"item/completed","params":{"item":{"type":"agentMessage","text":"Done.\n"}}}`:   "Done. true",
		`{"method":"item/started","params":{"item":{"type":"agentMessage","text":"Done."}}}`:       " true",
		`{"method":"item/started","params":{"item":{"type":"commandExecution","command":"ls"}}}`:   "Bash ls true",
		`{"method":"item/completed","params":{"item":{"type":"commandExecution","command":"ls"}}}`: " true",
		`{"id":"turnlog:initialize","result":{}}`:                                                  " true",
		`{"jsonrpc":"2.0","method":"session/update","params":{}}`:                                  " false",
		`{"id":1,"result":"of a script"}`:                                                          " false",
		`plain words`:                                                                              " false",
	} {
		if text, ok := agent.Readable(Driver{}, []byte(line)); fmt.Sprint(text, " ", ok) != want {
			t.Errorf("%s: %q, %t", line, text, ok)
		}
	}
}

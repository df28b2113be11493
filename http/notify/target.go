package notify

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/plan"
	"github.com/turnlog/turnlog/domain/texts"
)

const (
	formatStandard = "standard"
	formatSlack    = "slack"
)

// These are the only events of a trigger that can be sent. Once a firing has started, its execution has the events.
const (
	startFailed = "trigger.start_failed"
	pollRefused = "trigger.poll_refused"
)

// A Target is one receiver of notifications, as it is written in the config.
type Target struct {
	URL       string   `json:"url"`
	URLEnv    string   `json:"url_env"`
	Format    string   `json:"format"`
	SecretEnv string   `json:"secret_env"`
	Events    []string `json:"events"`
}

// Targets is the list of targets in the config.
type Targets []Target

var variableName = texts.Pattern(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Validate adds a flaw for each problem in the list, which is at path in the config. It reads no environment variable,
// and its messages never contain a URL.
func (ts Targets) Validate(flaws *fault.List, path string) {
	for i, t := range ts {
		at := fmt.Sprintf("%s[%d]", path, i)
		t.validateAddress(flaws, at)
		t.validateFormat(flaws, at)
		t.validateEvents(flaws, at)
		if first := slices.IndexFunc(ts, func(other Target) bool { return other.identity() == t.identity() }); first < i {
			flaws.Add(at, "the same target as %s[%d]; list all its events there", path, first)
		}
	}
}

func (t Target) validateAddress(flaws *fault.List, at string) {
	switch {
	case (t.URL == "") == (t.URLEnv == ""):
		flaws.Add(at, "give either url or url_env")
	case t.URL != "" && !isHTTP(t.URL):
		flaws.Add(at+".url", "want an address that starts with http:// or https://")
	case t.URLEnv != "" && !variableName().MatchString(t.URLEnv):
		flaws.Add(at+".url_env", "want the name of a variable, not its value")
	}
}

func (t Target) validateFormat(flaws *fault.List, at string) {
	switch {
	case t.format() != formatStandard && t.format() != formatSlack:
		flaws.Add(at+".format", "unknown format %.40q; the formats are standard and slack", t.Format)
	case t.format() == formatSlack && t.SecretEnv != "":
		flaws.Add(at+".secret_env", "Slack takes no signature; its URL is the secret, and url_env keeps that out of this file")
	case t.format() == formatStandard && t.SecretEnv == "":
		flaws.Add(at+".secret_env", "the standard format is signed; name the variable that holds the secret")
	case t.SecretEnv != "" && !variableName().MatchString(t.SecretEnv):
		flaws.Add(at+".secret_env", "want the name of a variable, not its value")
	}
}

func (t Target) validateEvents(flaws *fault.List, at string) {
	if t.Events != nil && len(t.Events) == 0 {
		flaws.Add(at+".events", "list at least one event, or leave events out for %s", strings.Join(Target{}.events(), ", "))
	}
	known := slices.Concat(new(execution.State).Registry().Types(), new(plan.State).Registry().Types(), []string{startFailed, pollRefused})
	for i, name := range t.Events {
		if !slices.Contains(known, name) {
			flaws.Add(fmt.Sprintf("%s.events[%d]", at, i), "unknown event %.60q; the events are %s", name, strings.Join(known, ", "))
		}
	}
}

// SecretURL returns the URL in the config if that URL is itself a credential, as it is for Slack. Otherwise it returns
// "".
func (t Target) SecretURL() string {
	if t.format() != formatSlack {
		return ""
	}
	return t.URL
}

func (t Target) format() string { return cmp.Or(t.Format, formatStandard) }

func (t Target) events() []string {
	if t.Events == nil {
		return []string{"approval.requested", "execution.ended", "plan.ended", startFailed, pollRefused}
	}
	return t.Events
}

// identity identifies a target across restarts. It has the name of the URL's variable and not its value, so that a
// corrected URL still gets the undelivered notifications.
func (t Target) identity() string { return t.format() + " " + cmp.Or(t.URL, "$"+t.URLEnv) }

func (t Target) url(environ []string) string { return cmp.Or(t.URL, lookup(environ, t.URLEnv)) }

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func lookup(environ []string, name string) string {
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

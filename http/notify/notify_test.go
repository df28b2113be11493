package notify

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/turnlog/turnlog/domain/event"
	"github.com/turnlog/turnlog/domain/execution"
	"github.com/turnlog/turnlog/domain/subscription"
	"github.com/turnlog/turnlog/eventstore"
)

func TestWhenANotificationIsGivenUp(t *testing.T) {
	for _, c := range []struct {
		failure
		attempts int
		age      time.Duration
		want     bool
	}{
		{failure{status: 400}, 2, patience, false},
		{failure{status: 400}, 3, 0, true},
		{failure{status: 410}, 3, 0, true},
		{failure{status: 401}, 100, time.Hour, false},
		{failure{status: 500}, 7, patience, false},
		{failure{status: 500}, 8, patience, true},
		{failure{}, 8, patience, true},
		{failure{unreached: true}, 1e6, 100 * patience, false},
	} {
		if c.final(c.attempts, c.age) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestDelaysDoubleToALimit(t *testing.T) {
	got := fmt.Sprint(new(failure).delay(1), new(failure).delay(3), new(failure).delay(1e6),
		(&failure{retryAfter: 7 * time.Second}).delay(1), (&failure{retryAfter: time.Hour}).delay(1))
	if want := "250ms 1s 1m0s 7s 10m0s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFailuresAreToldApartAndNameNoURL(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-release
		}
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	expect := func(path string, limit time.Duration, want failure) {
		t.Helper()
		r, err := newReceiver(Target{URL: server.URL + path, Format: formatSlack}, nil)
		if err != nil || r.client.Timeout != attemptLimit {
			t.Fatal("no receiver with a time limit:", err)
		}
		r.client.Timeout = limit
		defer r.client.CloseIdleConnections()
		if got := r.post(t.Context(), "id", nil); got == nil || *got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
	expect("/busy", attemptLimit, failure{reason: "answered 429", status: 429, retryAfter: 7 * time.Second})
	expect("/slow", 200*time.Millisecond, failure{reason: "no answer in time"})
	close(release)
	server.Close()
	expect("/dead", attemptLimit, failure{reason: "connection refused", unreached: true})
}

func TestSlackTextIsCutOutsideItsEscapes(t *testing.T) {
	for pad := range 5 {
		got := slackEscape(strings.Repeat("é", pad) + strings.Repeat("&", 2000))
		if utf8.RuneCountInString(got) > maxSlackText || !strings.HasSuffix(got, "&amp;…") {
			t.Errorf("%d characters, ending in %q", utf8.RuneCountInString(got), got[len(got)-12:])
		}
	}
}

func TestACommandDoesNotHideOtherArguments(t *testing.T) {
	for args, want := range map[string]string{
		`{"command":"ls","description":"list"}`: "ls",
		`{"command":"ls","host":"prod"}`:        `{"command":"ls","host":"prod"}`,
		``:                                      "sign off",
	} {
		if got := subject(&execution.ApprovalRequested{ToolCall: execution.ToolCall{Args: []byte(args)}, Message: "sign off"}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyTheTypeMatchesAndOtherEventsAreNotDecoded(t *testing.T) {
	f := &follower{marks: [][]byte{[]byte("execution.ended")}}
	f.wanted = &subscription.State{}
	f.wanted.Evolve(event.Meta{}, &subscription.Subscribed{Events: []string{"execution.ended"}})
	entry := func(record string) *eventstore.Entry {
		return &eventstore.Entry{Stream: execution.Stream("a"), Record: []byte(record)}
	}
	if f.match(entry(`{"type":"execution.ended"}`)) == nil || f.match(entry(`{"type":"report.received","data":{"type":"execution.ended"}}`)) != nil {
		t.Error("a record has to match by its own type")
	}
	other := entry(`{"type":"turn.started","data":{}}`)
	if n := testing.AllocsPerRun(100, func() { f.match(other) }); n != 0 {
		t.Errorf("passing over an event made %v allocations", n)
	}
}

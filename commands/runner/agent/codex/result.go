package codex

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/commands/runner/agent"
	"github.com/turnlog/turnlog/domain/execution"
)

type turn struct {
	Status string `json:"status"`
	Error  struct {
		Message string `json:"message"`
		// Info is a name, or an object with one name whose value is an httpFailure.
		Info jsontext.Value `json:"codexErrorInfo"`
	} `json:"error"`
}

type httpFailure struct {
	Status int `json:"httpStatusCode"`
}

// rateLimits are those of a subscription. An API key has none.
type rateLimits struct {
	Primary   window `json:"primary"`
	Secondary window `json:"secondary"`
}

type window struct {
	UsedPercent float64 `json:"usedPercent"`
	ResetsAt    int64   `json:"resetsAt"`
}

// reset is when all the windows that are used up will be open again, if any is.
func (l rateLimits) reset() (at time.Time) {
	for _, w := range []window{l.Primary, l.Secondary} {
		if end := time.Unix(w.ResetsAt, 0); w.UsedPercent >= 100 && w.ResetsAt > 0 && end.After(at) {
			at = agent.RetryAt(end)
		}
	}
	return at
}

func (r *run) result() agent.Result {
	result := r.outcome()
	result.AgentSession, result.AgentVersion = r.threadID, execution.Cut(r.version, 100)
	result.Usage, result.SessionTotals = agent.Since(r.before.Totals, r.totals), r.totals
	if result.Error == nil {
		result.Summary = r.summary
	}
	return result
}

func (r *run) outcome() agent.Result {
	switch {
	case r.unfit != nil:
		return agent.Failure(execution.CategorySetup, "%v", r.unfit)
	case r.ended == nil && r.err != nil:
		return agent.RunFailure(r.err)
	case r.ended == nil && r.version == "" && r.exit.Signal == 0:
		return agent.Failure(execution.CategorySetup, "%s", r.complaints.After("codex app-server "+r.exit.String()+" before it answered; check its config and version"))
	case r.ended == nil:
		return agent.Failure(execution.CategoryUnknown, "%s", r.complaints.After("codex "+r.exit.String()+" and gave no result"))
	case r.ended.Status == "completed":
		return agent.Result{}
	case r.ended.Error.Message == "":
		return agent.Failure(execution.CategoryUnknown, "codex ended its turn as %q", r.ended.Status)
	}
	failure := agent.Failure(r.category(), "%s", r.ended.Error.Message)
	if failure.Error.Category == execution.CategoryRateLimit {
		failure.Error.RetryAt = r.limits.reset()
	}
	return failure
}

// category goes by the stream's own fields, never by the wording of a message.
func (r *run) category() execution.Category {
	switch name, _ := agent.Decode[string](r.ended.Error.Info); name {
	case "unauthorized":
		return execution.CategoryAuth
	case "usageLimitExceeded":
		// A subscription's limit lifts by itself. An API key's quota has the same name, and does not.
		if r.limits == (rateLimits{}) {
			return execution.CategoryBilling
		}
		return execution.CategoryRateLimit
	case "apiKeySpendLimitExceeded", "projectSpendLimitExceeded", "organizationSpendLimitExceeded":
		return execution.CategoryBilling
	case "modelNotFound":
		return execution.CategoryModel
	case "rateLimitExceeded":
		return execution.CategoryRateLimit
	case "serverOverloaded", "internalServerError", "flexUnavailable":
		return execution.CategoryNetwork
	}
	failures, _ := agent.Decode[map[string]httpFailure](r.ended.Error.Info)
	for _, name := range []string{"httpConnectionFailed", "responseStreamConnectionFailed", "responseStreamDisconnected", "responseTooManyFailedAttempts"} {
		if failure, ok := failures[name]; ok {
			return failure.category()
		}
	}
	return execution.CategoryUnknown
}

func (f httpFailure) category() execution.Category {
	switch {
	case f.Status == http.StatusUnauthorized || f.Status == http.StatusForbidden:
		return execution.CategoryAuth
	case f.Status == http.StatusPaymentRequired:
		return execution.CategoryBilling
	case f.Status == http.StatusTooManyRequests:
		return execution.CategoryRateLimit
	case f.Status == 0 || f.Status >= http.StatusInternalServerError:
		return execution.CategoryNetwork
	}
	return execution.CategoryUnknown
}

package api

import (
	"net/http"

	"github.com/turnlog/turnlog/domain/fault"
)

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// CodeInternal is the code of an unexpected error in Turnlog itself.
const CodeInternal fault.Code = "internal"

// A Problem is an error in the form of RFC 9457.
type Problem struct {
	Title  string       `json:"title"`
	Status int          `json:"status"`
	Code   fault.Code   `json:"code"`
	Detail string       `json:"detail"`
	Errors []fault.Flaw `json:"errors,omitempty" doc:"What is wrong with a document, and where"`
}

// NewProblem returns the wire form of a refusal.
func NewProblem(e *fault.Error) *Problem {
	status := statusOf(e.Code)
	return &Problem{Title: http.StatusText(status), Status: status, Code: e.Code, Detail: e.Error(), Errors: e.Flaws}
}

// Fault is the inverse of NewProblem, but leaves out line numbers. They are those of the JSON that a client has
// encoded, which its user has never seen.
func (p *Problem) Fault() *fault.Error {
	if len(p.Errors) == 0 {
		return &fault.Error{Code: p.Code, Message: p.Detail}
	}
	e := &fault.Error{Code: p.Code}
	for _, flaw := range p.Errors {
		flaw.Line = 0
		e.Flaws = append(e.Flaws, flaw)
	}
	return e
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus returns the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType returns ProblemType, whichever type the client has asked for.
func (*Problem) ContentType(string) string { return ProblemType }

func statusOf(code fault.Code) int {
	switch code {
	case fault.Invalid, fault.LimitExceeded:
		return http.StatusBadRequest
	case fault.Unauthenticated:
		return http.StatusUnauthorized
	case fault.Forbidden:
		return http.StatusForbidden
	case fault.NotFound:
		return http.StatusNotFound
	case fault.SpecMismatch, fault.VersionConflict, fault.WrongState, fault.KeyReused, fault.RunAlreadyActive, fault.StaleEpoch:
		return http.StatusConflict
	case fault.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

package claude

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/commands/runner/agent"
)

// A header is what all lines of the stream have.
type header struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
}

type initLine struct {
	SessionID string `json:"session_id"`
	Version   string `json:"claude_code_version"`
}

type assistantLine struct {
	Error   string `json:"error"`
	Message struct {
		Content []block `json:"content"`
	} `json:"message"`
}

type block struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Name  string `json:"name"`
	Input struct {
		FilePath string `json:"file_path"`
		Pattern  string `json:"pattern"`
	} `json:"input"`
}

type rateLimitLine struct {
	Info struct {
		Status   string  `json:"status"`
		ResetsAt float64 `json:"resetsAt"`
	} `json:"rate_limit_info"`
}

type resultLine struct {
	Subtype        string   `json:"subtype"`
	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	SessionID      string   `json:"session_id"`
	APIErrorStatus int      `json:"api_error_status"`
	TotalCostUSD   *float64 `json:"total_cost_usd"`
	Usage          struct {
		Input         int64 `json:"input_tokens"`
		Output        int64 `json:"output_tokens"`
		CacheRead     int64 `json:"cache_read_input_tokens"`
		CacheCreation int64 `json:"cache_creation_input_tokens"`
	} `json:"usage"`
}

func decode[T any](line []byte) (v T, ok bool) {
	return v, json.Unmarshal(line, &v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil
}

// read takes one line. One that it does not understand stays in the transcript only.
func (r *run) read(line []byte) {
	switch h, _ := decode[header](line); {
	case h.Type == "system" && h.Subtype == "init":
		r.init, _ = decode[initLine](line)
	case h.Type == "system" && h.Subtype == "api_retry":
		r.progress("retrying a request to the model")
	case h.Type == "assistant":
		m, _ := decode[assistantLine](line)
		r.apiError = m.Error
		for _, b := range m.Message.Content {
			if activity := b.describe(); activity != "" {
				r.progress(agent.LastLine(activity))
			}
		}
	case h.Type == "rate_limit_event":
		if l, _ := decode[rateLimitLine](line); l.Info.Status == "rejected" {
			r.resetsAt = int64(l.Info.ResetsAt)
		}
	case h.Type == "result":
		if l, ok := decode[resultLine](line); ok {
			r.last = &l
			r.inputTokens += l.Usage.Input + l.Usage.CacheRead + l.Usage.CacheCreation
			r.outputTokens += l.Usage.Output
		}
	}
}

func (b block) describe() string {
	if b.Type == "tool_use" {
		return strings.TrimSpace(b.Name + " " + cmp.Or(b.Input.FilePath, b.Input.Pattern))
	}
	return strings.TrimSpace(b.Text)
}

// Readable returns what a line of a transcript says to a person: Claude's words
// and its tool calls. It reports false for a line that is not of Claude's stream.
func Readable(line []byte) (text string, ok bool) {
	h, ok := decode[header](line)
	if h.Type != "assistant" {
		return "", ok && h.Type != ""
	}
	m, _ := decode[assistantLine](line)
	var parts []string
	for _, b := range m.Message.Content {
		if said := b.describe(); said != "" {
			parts = append(parts, said)
		}
	}
	return strings.Join(parts, "\n"), true
}

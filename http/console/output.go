package console

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/eventstore/blob"
	"github.com/turnlog/turnlog/projections/narrate"
)

// An output is a text from an agent, a check or a person, prepared for display.
type output struct {
	// ID is stable across reloads, so that a live page keeps the output expanded or collapsed.
	ID    string
	Title string
	Tone  narrate.Tone
	Open  bool
	Spans []span
	// Blob names the complete text. Note explains why only a part is shown, if so.
	Blob, Note string
}

// A span is a sequence of lines with the same tone.
type span struct {
	Tone narrate.Tone
	Text string
}

type format int

const (
	asText format = iota
	asJSON
	asDiff
	// asRemoved shows each line as one that a diff removes.
	asRemoved
)

// Of a long output, a page reads bytesReadPerEnd from the start and from the end, and shows bytesShownPerEnd of
// each.
const (
	bytesReadPerEnd  = 1 << 20
	bytesShownPerEnd = 64 << 10
)

const (
	gap         = "\n[…]\n"
	cutNote     = "Its middle is left out."
	excerptNote = "This is only the excerpt in the event: "
)

func (req *request) output(title string, o texts.Output, f format) output {
	text, err := req.readHeadAndTail(o, bytesReadPerEnd)
	return outputOf(title, o, text, err, f)
}

// outputOf prepares what readHeadAndTail has returned for o.
func outputOf(title string, o texts.Output, text []byte, readErr error, f format) output {
	shown := output{Title: title, Blob: o.Blob}
	if pretty := jsontext.Value(text).Clone(); f == asJSON && pretty.Indent(jsontext.WithIndent("  ")) == nil {
		text = pretty
	}
	if readErr != nil {
		shown.Blob, shown.Note = "", excerptNote+readErr.Error()
	} else if len(text) > 2*bytesShownPerEnd || o.Size > 2*bytesReadPerEnd {
		shown.Note = cutNote
	}
	shown.Spans = spansOf(strings.ReplaceAll(shorten(string(text)), "\r\n", "\n"), f)
	return shown
}

// shorten leaves out the middle of a text that is too long for a page.
func shorten(text string) string {
	if len(text) <= 2*bytesShownPerEnd {
		return text
	}
	return text[:bytesShownPerEnd] + gap + text[len(text)-bytesShownPerEnd:]
}

// readHeadAndTail returns an output, or only perEnd bytes of each of its ends. With an error, it returns the excerpt
// in the event.
func (req *request) readHeadAndTail(o texts.Output, perEnd int64) ([]byte, error) {
	if o.Blob == "" {
		return []byte(o.Text), nil
	}
	content, err := req.Commands.OpenBlob(req.ctx, o.Blob)
	if err != nil {
		return []byte(o.Text), err
	}
	defer content.Close()
	var text bytes.Buffer
	if middle := o.Size - 2*perEnd; middle > 0 {
		_, headErr := io.CopyN(&text, content, perEnd)
		err = errors.Join(headErr, blob.Skip(content, middle))
		text.WriteString(gap)
	}
	_, tailErr := io.Copy(&text, io.LimitReader(content, 2*perEnd))
	if err = errors.Join(err, tailErr); err != nil {
		return []byte(o.Text), err
	}
	return text.Bytes(), nil
}

var diffTones = map[string]narrate.Tone{"!": narrate.Notable, "+": narrate.Good, "-": narrate.Bad, "@": narrate.Quiet, "d": narrate.Strong}

// spansOf splits a text into spans. Only a diff has more than one. A color code in a diff is part of a file, and so is
// spelled out.
func spansOf(text string, f format) (spans []span) {
	if f == asRemoved && text != "" {
		return []span{markLines("-", text)}
	} else if f == asDiff {
		text = texts.Printable(text)
	}
	start, end := 0, 0
	for line := range strings.Lines(text) {
		var tone narrate.Tone
		if f == asDiff {
			tone = diffTones[line[:1]]
		}
		if len(spans) == 0 || spans[len(spans)-1].Tone != tone {
			spans = append(spans, span{Tone: tone})
			start = end
		}
		end += len(line)
		spans[len(spans)-1].Text = text[start:end]
	}
	return spans
}

// passages converts the arguments of a call or an approval into outputs, without shortening them.
func passages(all []narrate.Passage) (outputs []output) {
	for _, p := range all {
		spans := []span{markLines(p.Mark, p.Text)}
		if text := spans[0].Text; strings.HasPrefix(text, patchStart) {
			spans = spansOf(text, asDiff)
		}
		outputs = append(outputs, output{Title: p.Name, Spans: spans})
	}
	return outputs
}

// markLines starts each line of a text with a diff's mark, which may be "". It spells out color codes, since they are
// part of what a call does.
func markLines(mark, text string) span {
	return span{diffTones[mark], mark + strings.ReplaceAll(strings.TrimSuffix(texts.Printable(text), "\n"), "\n", "\n"+mark)}
}

// patchStart begins an edit in Codex's format.
const patchStart = "*** Begin Patch\n"

// patchedFiles lists what a patch does to which files. It returns "" for any other text.
func patchedFiles(text string) string {
	if !strings.HasPrefix(text, patchStart) {
		return ""
	}
	var headers []string
	for line := range strings.Lines(text) {
		if header, ok := strings.CutPrefix(strings.TrimSpace(line), "*** "); ok && strings.Contains(header, ": ") {
			headers = append(headers, header)
		}
	}
	return strings.Join(headers, ", ")
}

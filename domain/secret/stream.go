package secret

import (
	"io"
	"strings"
)

// maxLength bounds the secrets that are found across the chunks of a stream.
const maxLength = 16 << 10

// A Stream redacts text that arrives in chunks, in bounded memory. It holds
// back only what may be the start of a secret.
type Stream struct {
	Redactor Redactor
	held     strings.Builder
}

// Feed takes the next chunk and returns the redacted text that is safe to release.
func (s *Stream) Feed(chunk []byte) string {
	s.held.Write(chunk)
	text := s.held.String()
	cut := safeLength(text)
	if cut == 0 {
		return ""
	}
	spans := s.Redactor.find(text)
	for len(spans) > 0 && spans[len(spans)-1].start >= cut {
		spans = spans[:len(spans)-1]
	}
	if len(spans) > 0 {
		cut = max(cut, spans[len(spans)-1].end)
	}
	s.held.Reset()
	s.held.WriteString(text[cut:])
	return replace(text[:cut], spans)
}

// Flush returns the rest, at the end of the stream.
func (s *Stream) Flush() string {
	text := s.held.String()
	s.held.Reset()
	return replace(text, s.Redactor.find(text))
}

// Reader returns content with its secrets hidden, and all else byte for byte.
func (r Redactor) Reader(content io.Reader) io.Reader {
	return &reader{content: content, stream: Stream{Redactor: r}}
}

type reader struct {
	content io.Reader
	stream  Stream
	ready   string
	err     error
}

func (r *reader) Read(p []byte) (int, error) {
	for r.ready == "" && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.content.Read(p)
		if r.ready = r.stream.Feed(p[:n]); r.err != nil {
			r.ready += r.stream.Flush()
		}
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; r.ready != "" {
		return n, nil
	}
	return n, r.err
}

// safeLength is how much of text can hold no secret that is still incomplete:
// whole lines up to an open private key, or all but the end of a long line.
func safeLength(text string) int {
	cut := strings.LastIndexByte(text, '\n') + 1
	if begin := strings.LastIndex(text[:cut], keyBegin); begin >= 0 && !strings.Contains(text[begin:cut], keyEnd) {
		cut = strings.LastIndexByte(text[:begin], '\n') + 1
	}
	if len(text)-cut > 4*maxLength {
		return len(text) - maxLength
	}
	return cut
}

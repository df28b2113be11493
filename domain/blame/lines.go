package blame

import (
	"bytes"
	"strings"
	"unicode"
)

// A line is the number of a line's text in a lineTable. Equal texts have equal numbers.
type line int32

// A lineTable numbers the texts of lines, so that versions compare quickly.
type lineTable struct {
	numbers map[string]line
	texts   []string
	bares   []string
	shapes  []shape
	// seen is scratch space for align. It is all zero between calls.
	seen []occurrences
	// lastSplit is the result of the last split. placeOf has, for each line, its index in the last split that had it.
	lastSplit []line
	placeOf   []int32
}

// A shape is what the rules need to know about a line's text.
type shape struct {
	// hasWords is false for a blank line, and for one of only punctuation.
	hasWords bool
	// opens and closes say that it ends with an opening bracket, and that it begins with a closing one.
	opens, closes bool
}

func newLineTable() *lineTable { return &lineTable{numbers: map[string]line{}} }

func (t *lineTable) number(text string) line {
	n, known := t.numbers[text]
	if !known {
		n = line(len(t.texts))
		t.numbers[text] = n
		t.texts = append(t.texts, text)
		t.bares = append(t.bares, bareOf(text))
		t.shapes = append(t.shapes, shapeOf(text))
		t.seen = append(t.seen, occurrences{})
		t.placeOf = append(t.placeOf, 0)
	}
	return n
}

func (t *lineTable) split(content string) []line { return t.splitBytes([]byte(content)) }

// splitBytes numbers the lines of a file, and keeps no part of content. One version is much like the one before, so it
// first tries the line that came next there, which is faster than looking the text up.
func (t *lineTable) splitBytes(content []byte) []line {
	lines := make([]line, 0, bytes.Count(content, []byte("\n"))+1)
	var next int
	for text := range bytes.Lines(content) {
		text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
		if next < len(t.lastSplit) && t.texts[t.lastSplit[next]] == string(text) {
			lines = append(lines, t.lastSplit[next])
			next++
			continue
		}
		l := t.number(string(text))
		lines = append(lines, l)
		next = int(t.placeOf[l]) + 1
	}
	for i, l := range lines {
		t.placeOf[l] = int32(i)
	}
	t.lastSplit = lines
	return lines
}

// Lines splits a file into its lines, without their endings.
func Lines(content string) (lines []string) {
	for text := range strings.Lines(content) {
		lines = append(lines, trimEnding(text))
	}
	return lines
}

func (t *lineTable) hasWords(l line) bool { return t.shapes[l].hasWords }

// isRedacted reports whether a recorded line may differ from the real one, by a secret or by bytes that are not UTF-8.
func (t *lineTable) isRedacted(l line) bool {
	return strings.Contains(t.texts[l], "[redacted:") || strings.Contains(t.texts[l], "\uFFFD")
}

func (t *lineTable) bare(l line) string { return t.bares[l] }

// bareOf returns a text without its white space. Changing that, as a formatter does, does not make a line one's own.
func bareOf(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text)
}

func shapeOf(text string) shape {
	text = strings.TrimSpace(text)
	if text == "" {
		return shape{}
	}
	return shape{
		hasWords: strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }),
		opens:    strings.ContainsAny(text[len(text)-1:], "{(["), closes: strings.ContainsAny(text[:1], "})]"),
	}
}

// opener returns the index of the line that opens the block which lines[i] closes, or -1.
func (t *lineTable) opener(lines []line, i int) int {
	const maxBlock = 1000
	if !t.shapes[lines[i]].closes {
		return -1
	}
	depth := 1
	for at := i - 1; at >= max(0, i-maxBlock); at-- {
		s := t.shapes[lines[at]]
		if s.opens {
			depth--
		}
		if depth == 0 {
			return at
		}
		if s.closes {
			depth++
		}
	}
	return -1
}

// depth returns how many more blocks some lines open than they close.
func (t *lineTable) depth(lines []line) (depth int) {
	for _, l := range lines {
		if t.shapes[l].opens {
			depth++
		}
		if t.shapes[l].closes {
			depth--
		}
	}
	return depth
}

// counts returns how often each line occurs.
func (t *lineTable) counts(lines []line) lineCounts {
	counts := make(lineCounts, len(t.texts))
	for _, l := range lines {
		counts[l]++
	}
	return counts
}

type lineCounts []int32

// of also takes a line that was numbered after the counting.
func (c lineCounts) of(l line) int32 {
	if int(l) < len(c) {
		return c[l]
	}
	return 0
}

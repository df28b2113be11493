// Package secret finds secrets in text, so that they never reach the log.
//
// It finds two kinds: values that it was given, from variables and env files, and tokens and passwords of well-known
// formats. Looking random makes a value a secret only in an env file.
package secret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/domain/texts"
)

// minLength is the shortest value worth hiding. Shorter ones, such as "1" or
// "true", are settings, and hiding them would garble ordinary text.
const minLength = 8

var (
	secretWords = []string{"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "PAT",
		"APIKEY", "CREDENTIAL", "CREDENTIALS", "AUTHORIZATION", "COOKIE", "PGPASSWORD"}
	secretEndings = []string{"KEY", "AUTH", "PWD"}
	// A variable whose name has one of these endings says where a secret is, and does not hold the secret.
	pointerEndings = []string{"FILE", "PATH", "DIR", "SOCK", "ENV", "ID", "NAME", "URL", "HELPER", "TYPE"}

	scheme    = texts.Pattern(`(?i)^(bearer|basic|token) +`)
	wordBreak = texts.Pattern(`([a-z0-9])([A-Z])`)
)

// IsName reports whether a variable, header or key of this name holds a secret.
func IsName(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	if slices.Contains(pointerEndings, last) {
		return false
	}
	return len(words) > 1 && slices.Contains(secretEndings, last) ||
		slices.ContainsFunc(words, func(w string) bool { return slices.Contains(secretWords, w) })
}

// wordsOf returns the words of a name, in capitals.
func wordsOf(name string) []string {
	name = strings.ToUpper(wordBreak().ReplaceAllString(name, "${1}_${2}"))
	return strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '-' || r == '.' })
}

var ambiguousKeyName = texts.Pattern(`(?i)(key|^pass)$`)

var credentialKeyName = texts.Pattern(`(?i)(api|secret|access|private|ssh|signing|encryption|master|license|auth|app)[_.-]?key$`)

// isSecretKey is like IsName for a key in JSON, but stricter about names that end in "key". A value such as object_key
// or issue_key identifies what a tool call acts on, so an approver has to see it.
func isSecretKey(name string) bool {
	return IsName(name) && (!ambiguousKeyName().MatchString(name) || credentialKeyName().MatchString(name))
}

type span struct {
	start, end int
	name       string
}

// find returns the spans of all secrets in s, in order and without overlaps.
func (r Redactor) find(s string) []span { return r.findAtLeast(s, possible) }

func (r Redactor) findAtLeast(s string, least certainty) []span {
	if len(s) < minEnvLength {
		return nil
	}
	return mergeSpans(appendShapes(r.findKnown(s), s, least))
}

// findKnown returns the spans of the known values in s. They may overlap.
func (r Redactor) findKnown(s string) (found []span) {
	if r.names != nil {
		r.names().scan(s, func(start, end int, name string) { found = append(found, span{start, end, name}) })
	}
	return found
}

// mergeSpans sorts spans, and joins those that overlap.
func mergeSpans(found []span) []span {
	slices.SortStableFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := found[:0]
	for _, f := range found {
		if n := len(merged); n > 0 && f.start < merged[n-1].end {
			merged[n-1].end = max(merged[n-1].end, f.end)
		} else {
			merged = append(merged, f)
		}
	}
	return merged
}

// Find returns the name of the first secret in s, which is a variable's name or a kind of token. It ignores JWTs and
// test-mode keys.
func (r Redactor) Find(s string) (name string, found bool) { return firstOf(r.findAtLeast(s, likely)) }

// FindInSource is like Find for source code, whose tests and examples are full of made-up secrets. It looks only for
// the known values and the most common token formats.
func (r Redactor) FindInSource(s string) (name string, found bool) {
	return firstOf(r.findAtLeast(s, certain))
}

func firstOf(spans []span) (name string, found bool) {
	if len(spans) == 0 {
		return "", false
	}
	return spans[0].name, true
}

// HidesSyntax reports whether redacting a shell line would hide some of its syntax.
func (r Redactor) HidesSyntax(line string) bool {
	return slices.ContainsFunc(r.find(line), func(f span) bool { return strings.ContainsAny(line[f.start:f.end], " \t\r\n;&|<>()$`\\'\"#{}") })
}

// Text returns s as valid UTF-8, with each secret replaced by [redacted:NAME].
func (r Redactor) Text(s string) string {
	return strings.ToValidUTF8(replace(s, r.find(s)), "\uFFFD")
}

// KnownValues is like Text, but hides only the values that r was given, and no other token.
func (r Redactor) KnownValues(s string) string { return replace(s, mergeSpans(r.findKnown(s))) }

func replace(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	return string(appendRedacted(nil, s, spans))
}

func appendRedacted(b []byte, s string, spans []span) []byte {
	done := 0
	for _, f := range spans {
		b = append(append(b, s[done:f.start]...), mark(f.name)...)
		done = f.end
	}
	return append(b, s[done:]...)
}

func mark(name string) string { return "[redacted:" + name + "]" }

package secret

import "testing"

func TestEntriesMakeTheSameRedactor(t *testing.T) {
	r := Redactor{}.With("A_SECRET=first=value", "COLOR=ultramarine")
	const text, want = "first=value ultramarine", "[redacted:A_SECRET] ultramarine"
	if got := (Redactor{}).With(r.Entries()...).Text(text); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

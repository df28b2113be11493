package execution

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable spells out whatever could steer a terminal, or reorder or hide text.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && !unicode.IsPrint(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

package proxy

import (
	"bufio"
	"cmp"
	"net/http"
	"strings"
	"testing"
)

// The rules have to judge the host to which net/http would send the request. Nothing is dialled here.
func FuzzARequestIsJudgedByTheHostThatItWouldReach(f *testing.F) {
	for _, line := range []string{"CONNECT a.example:443", "GET https://A.example./x", "GET http://x.b.example", "GET https://a.example@c.example/",
		"GET http://c.example#.b.example", "CONNECT a.example:443/c.example", "GET http://[::1%25.b.example]/", "GET /", "GET http://c.example%2f.b.example/"} {
		f.Add(line + " HTTP/1.1\r\nHost: a.example\r\n\r\n")
	}
	listed := rules{listed: hosts(f, "a.example:443", "*.b.example:80")}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			return
		}
		to, ok := targetOf(r)
		if !ok || !listed.allows(to) {
			return
		}
		name := strings.TrimSuffix(strings.ToLower(r.URL.Hostname()), ".")
		port := strings.TrimLeft(cmp.Or(r.URL.Port(), map[string]string{"http": "80", "https": "443"}[r.URL.Scheme]), "0")
		isListed := name == "a.example" && port == "443" || strings.HasSuffix(name, ".b.example") && port == "80"
		if name != to.Name || !isListed || strings.ContainsAny(name, "/:@%# ") {
			t.Errorf("%s is allowed as %s", r.URL, to)
		}
	})
}

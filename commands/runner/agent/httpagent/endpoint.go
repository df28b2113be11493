package httpagent

import (
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/turnlog/turnlog/domain/execution"
)

// An endpoint is what all calls of one agent have in common. It never changes.
type endpoint struct {
	headers map[string]string
	// request has no body.
	request *http.Request
	// beforeLength and afterLength are its head as net/http writes it, if it may go the direct way.
	beforeLength, afterLength string
}

func (d Driver) endpoint(a execution.Agent) (*endpoint, error) {
	if e, ok := d.endpoints.Get(a.URL); ok && maps.Equal(e.headers, a.Headers) {
		return e, nil
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, a.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range a.Headers {
		request.Header.Set(name, value)
	}
	e := &endpoint{headers: a.Headers, request: request}
	var head strings.Builder
	if d.isPlain(request) && request.Write(&head) == nil {
		const name = "\r\nContent-Length: "
		before, after, _ := strings.Cut(head.String(), name+"0")
		e.beforeLength, e.afterLength = before+name, after
	}
	d.endpoints.Add(a.URL, e)
	return e, nil
}

// isPlain reports whether a request needs no TLS, proxy or Punycode, and has no header that the transport would refuse.
func (d Driver) isPlain(request *http.Request) bool {
	for name := range request.Header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(request.Header.Get(name)) {
			return false
		}
	}
	host := request.URL.Host
	proxy, err := d.transport.Proxy(request)
	return request.URL.Scheme == "http" && proxy == nil && err == nil && host != "" && utf8.RuneCountInString(host) == len(host)
}

func (d Driver) post(ctx context.Context, e *endpoint, content string) (*http.Response, error) {
	if e.beforeLength != "" && len(content) <= smallRequest {
		return d.direct.post(ctx, e, content)
	}
	request := e.request.WithContext(ctx)
	request.ContentLength = int64(len(content))
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
	request.Body, _ = request.GetBody()
	return d.transport.RoundTrip(request)
}

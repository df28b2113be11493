package httpagent

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	// smallRequest fits in a socket's buffer, so writing it never waits for the agent to read.
	smallRequest   = 8 << 10
	maxHeaderBytes = 1 << 20
)

// direct makes a transport's small requests over plain HTTP in the caller's goroutine. The transport
// would pass each through two more, which on a near agent costs as much as the call itself.
type direct struct {
	transport *http.Transport

	mu   sync.Mutex
	idle []*conn // oldest first
	// sweep is set while there are idle connections.
	sweep *time.Timer
}

type conn struct {
	net.Conn
	address string
	raw     syscall.RawConn
	allowed io.LimitedReader
	in      *bufio.Reader
	out     *bufio.Writer
	used    time.Time
}

func (d *direct) post(ctx context.Context, e *endpoint, content string) (*http.Response, error) {
	c, err := d.connect(ctx, e.request)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, c.close)
	response, err := c.exchange(e, content)
	if err != nil {
		stop()
		c.close()
		return nil, err
	}
	response.Body = &body{Reader: response.Body, release: func(whole bool) {
		if stop() && whole && !response.Close && response.StatusCode >= http.StatusOK {
			d.keep(c)
		} else {
			c.close()
		}
	}}
	return response, nil
}

func (d *direct) connect(ctx context.Context, request *http.Request) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	address := request.URL.Host
	for c := d.take(address); c != nil; c = d.take(address) {
		// By the wall clock, since the sweep's timer stands still while the machine sleeps.
		if time.Since(c.used.Round(0)) < d.transport.IdleConnTimeout && c.quiet() {
			return c, nil
		}
		c.close()
	}
	socket, err := d.transport.DialContext(ctx, "tcp", net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, address: address, allowed: io.LimitedReader{R: socket}, out: bufio.NewWriter(socket)}
	c.in = bufio.NewReader(&c.allowed)
	c.raw, _ = socket.(syscall.Conn).SyscallConn() // fails only for no socket
	return c, nil
}

// quiet reports whether the agent has neither closed the connection nor sent anything since its answer.
func (c *conn) quiet() bool {
	var err error
	_ = c.raw.Control(func(fd uintptr) { _, err = syscall.Read(int(fd), make([]byte, 1)) }) // else err stays nil
	return c.in.Buffered() == 0 && errors.Is(err, syscall.EAGAIN)
}

func (c *conn) exchange(e *endpoint, content string) (*http.Response, error) {
	for _, part := range [...]string{e.beforeLength, strconv.Itoa(len(content)), e.afterLength, content} {
		_, _ = c.out.WriteString(part) // Flush returns its error
	}
	if err := c.out.Flush(); err != nil {
		return nil, err
	}
	for c.allowed.N = maxHeaderBytes; ; {
		response, err := http.ReadResponse(c.in, e.request)
		if err != nil && c.allowed.N == 0 {
			return nil, errors.New("its headers are past the limit of 1 MiB")
		} else if err != nil || response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			c.allowed.N = math.MaxInt64
			return response, err
		}
	}
}

func (c *conn) close() { _ = c.Close() } // its answer is read, or given up

// take returns the connection to address that was used last, or nil.
func (d *direct) take(address string) *conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, c := range slices.Backward(d.idle) {
		if c.address == address {
			d.idle = slices.Delete(d.idle, i, i+1)
			return c
		}
	}
	return nil
}

func (d *direct) keep(c *conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.used, d.idle = time.Now(), append(d.idle, c); len(d.idle) > d.transport.MaxIdleConns {
		d.closeOldest()
	}
	if d.sweep == nil {
		d.sweep = time.AfterFunc(d.transport.IdleConnTimeout, func() { d.closeIdle(d.transport.IdleConnTimeout) })
	}
}

// closeIdle closes the connections that have been idle so long, and comes back for the rest.
func (d *direct) closeIdle(longest time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.idle) > 0 && time.Since(d.idle[0].used) >= longest {
		d.closeOldest()
	}
	if len(d.idle) == 0 {
		d.sweep = nil
	} else if d.sweep != nil {
		d.sweep.Reset(longest - time.Since(d.idle[0].used))
	}
}

func (d *direct) closeOldest() {
	d.idle[0].close()
	d.idle = slices.Delete(d.idle, 0, 1)
}

// A body says at its Close whether it was read to its end.
type body struct {
	io.Reader
	whole   bool
	release func(whole bool)
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.whole = errors.Is(err, io.EOF)
	return n, err
}

func (b *body) Close() error {
	if b.release != nil {
		b.release(b.whole)
		b.release = nil
	}
	return nil
}

package keeper

import (
	"io"
	"os"
	"syscall"
	"time"
)

// A relay carries one output stream of the program. The keeper owns the pipe,
// so a descendant that holds it open delays nothing, and a job that prints
// survives the runner.
type relay struct {
	pipe *os.File
	done chan struct{}
}

func newRelay(sink *os.File) (r *relay, input *os.File, err error) {
	r = &relay{}
	if r.pipe, input, err = os.Pipe(); err == nil {
		r.start(sink)
	}
	return r, input, err
}

// start copies to sink until finish, and then closes it if it can be closed.
func (r *relay) start(sink io.Writer) {
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		buf := make([]byte, 64<<10)
		for {
			n, err := r.pipe.Read(buf)
			_, _ = sink.Write(buf[:n]) // with the runner gone, the program still must not block
			if err != nil {
				break
			}
		}
		r.drain(sink, buf)
		if closer, ok := sink.(io.Closer); ok {
			_ = closer.Close()
		}
	}()
}

// drain copies what the pipe holds now, and waits for no more.
func (r *relay) drain(sink io.Writer, buf []byte) {
	const largestPipe = 1 << 20
	conn, err := r.pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Control(func(fd uintptr) {
		for total := 0; total < largestPipe; {
			n, _ := syscall.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			_, _ = sink.Write(buf[:n])
			total += n
		}
	})
}

// finish returns when all that was written so far has been delivered.
func (r *relay) finish() {
	_ = r.pipe.SetReadDeadline(time.Now())
	<-r.done
	_ = r.pipe.SetReadDeadline(time.Time{})
}

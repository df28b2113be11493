package paths

import (
	"runtime"
	"sync"
)

// Workers limits how many goroutines work at once on a recursive job, such as a walk through folders. Package errgroup would
// also count those that only wait for their subfolders, which leaves cores idle in a deep tree.
type Workers chan struct{}

// NewWorkers returns Workers of which the calling goroutine is the first.
func NewWorkers() Workers {
	w := make(Workers, runtime.NumCPU()+1)
	w <- struct{}{}
	return w
}

// A Group is the tasks that one worker hands out.
type Group struct {
	Workers Workers
	tasks   sync.WaitGroup
	started bool
}

// Do runs task in a new goroutine if the limit allows that, and otherwise in this one.
func (g *Group) Do(task func()) {
	select {
	case g.Workers <- struct{}{}:
		g.started = true
		g.tasks.Go(func() {
			defer func() { <-g.Workers }()
			task()
		})
	default:
		task()
	}
}

// Wait waits for the tasks. Meanwhile, the caller does not count towards the limit.
func (g *Group) Wait() {
	if g.started {
		<-g.Workers
		g.tasks.Wait()
		g.Workers <- struct{}{}
	}
}

package agent

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// RetryOnShortage repeats try while this machine is out of file descriptors or disk space, until ctx ends. It returns
// the last error of try. A shortage is not the work's fault, so it must neither spend a turn nor fail an execution.
func RetryOnShortage(ctx context.Context, try func() error) error {
	var last error
	delay := &backoff.ConstantBackOff{}
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		start := time.Now()
		last = try()
		if isShortage(last) {
			// A long attempt, such as copying a repository, fills the disk again each time, so it is repeated seldom.
			delay.Interval = min(max(250*time.Millisecond, 10*time.Since(start)), time.Minute)
			return struct{}{}, last
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(delay), backoff.WithMaxElapsedTime(0))
	return last
}

func isShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOSPC)
}

package cli

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/cmd/service"
)

// lockWithoutService locks the data folder, and fails if a service is running on it.
func (a *app) lockWithoutService(ctx context.Context) (*datadir.Lock, error) {
	if a.url != "" {
		return nil, errNeedsFolder
	}
	lock, other, err := a.lockAfterCrash(ctx)
	if err == nil && lock == nil {
		err = refusal("the service with pid %d is running on %s; stop it first", other.PID, a.data)
	}
	return lock, err
}

// repair calls do with the locked data folder. do must release the lock.
func (a *app) repair(ctx context.Context, do func(*datadir.Lock, service.Config) error) error {
	if !a.mayHaveLog() {
		return a.noLog()
	}
	config, err := a.serviceConfig(service.ModeRequestsOnly)
	if err != nil {
		return err
	}
	lock, err := a.lockWithoutService(ctx)
	if err != nil {
		return err
	}
	return do(lock, config)
}

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rebuild", Short: "Make the lists and indexes again from the log", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.repair(cmd.Context(), func(lock *datadir.Lock, c service.Config) error {
				events, err := service.Rebuild(cmd.Context(), lock, c)
				if err == nil {
					fmt.Fprintf(a.stdout, "Rebuilt the views and the tree from %d events.\n", events)
				}
				return err
			})
		},
	}
}

func (a *app) acceptLossCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "accept-loss --reason TEXT", Short: "Go on with a log that has lost events, and record that", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(reason) == "" {
				return refusal("--reason is needed: it goes on record")
			}
			return a.repair(cmd.Context(), func(lock *datadir.Lock, c service.Config) error {
				loss, err := service.AcceptLoss(cmd.Context(), lock, c, localActor(), reason)
				if err != nil {
					return err
				}
				return a.print(loss, func() {
					fmt.Fprintf(a.stdout, "The loss (%s) is on record, and the log goes on from its %d events.\n"+
						"All tokens are revoked, and admin.token is new. Unused approvals are withdrawn, and unfinished executions paused.\n"+
						"Next: turnlog status\n", loss.Kind, loss.Events)
				})
			})
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "a `text` that says what happened, for the record")
	return cmd
}

// localActor returns the actor to record for a command that works on the data folder directly, and so
// has no token.
func localActor() string {
	if u, err := user.Current(); err == nil {
		return "user:" + u.Username
	}
	return "user:" + strconv.Itoa(os.Getuid())
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/snapshot"
	"github.com/turnlog/turnlog/commands/runner/visit"
	"github.com/turnlog/turnlog/domain/work"
)

// Service is the part of runner.Control that this package calls.
type Service interface {
	Final(ctx context.Context, id string, created time.Time) (bool, error)
}

// A Manager looks after the sandboxes of all executions on one runner. It is safe for concurrent use.
type Manager struct {
	Config
	Service Service
	Folders visit.Folders
	Log     zerolog.Logger

	// proved says that Prove has succeeded once. A failure is not remembered, since it may be temporary.
	proved atomic.Bool
}

func (m *Manager) proveOnce(outside launch.Policy) error {
	if m.proved.Load() {
		return nil
	}
	err := m.Prove(outside)
	m.proved.CompareAndSwap(false, err == nil)
	return err
}

// CleanUpPeriodically removes the sandbox folders of finished executions, now and then every ten minutes, until ctx ends.
// It catches the executions that ended while no runner was working on them, as by a cancel or a signoff.
// It also removes the temporary folders that a crash has left.
func (m *Manager) CleanUpPeriodically(ctx context.Context) {
	ticker := time.NewTicker(10 * time.Minute)
	defer ticker.Stop()
	for ctx.Err() == nil {
		folders, _ := os.ReadDir(m.ExecutionsFolder()) // it does not exist before the first sandbox
		for _, folder := range folders {
			m.removeIfFinished(ctx, filepath.Join(m.ExecutionsFolder(), folder.Name()))
		}
		if err := errors.Join(launch.RemoveAbandonedProbes(m.Folder), snapshot.RemoveAbandonedDrafts(m.Folders.Snapshots())); err != nil {
			m.Log.Warn().Err(err).Msg("cannot remove the temporary folders that a crash has left")
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// RemoveFolders removes the sandbox folder of an execution that has ended, with its home folders. Its agents' sessions go with its snapshots.
func (m *Manager) RemoveFolders(a *work.Assignment, what work.Removal) error {
	err := paths.RemoveAll(m.folderOf(a))
	if what.Snapshots && (what.Shared || a.SharedSession() == "") {
		err = errors.Join(err, paths.RemoveAll(m.sessionsFolderOf(a)))
	}
	return err
}

// removingSuffix marks a folder that is being removed. No execution id contains a plus sign.
const removingSuffix = "+gone"

// removeIfFinished removes a sandbox folder if its execution is done or canceled. It leaves alone a folder that belongs to another service.
func (m *Manager) removeIfFinished(ctx context.Context, folder string) {
	if strings.HasSuffix(folder, removingSuffix) {
		_ = paths.RemoveAll(folder) // a crash interrupted its removal
		return
	}
	o, err := readOrigin(folder)
	if err != nil || ctx.Err() != nil {
		return
	}
	lock, err := paths.AwaitLock(ctx, m.removalLock())
	if err != nil {
		return
	}
	final, err := m.Service.Final(ctx, o.Execution, o.Created)
	// Renaming frees the name at once, in case the execution is continued while the slow removal is under way.
	renamed := folder + removingSuffix
	if final && err == nil {
		err = errors.Join(paths.RemoveAll(renamed), os.Rename(folder, renamed))
	}
	_ = lock.Close()
	if final && cmp.Or(err, paths.RemoveAll(renamed)) != nil && (paths.Exists(folder) || paths.Exists(renamed)) {
		m.Log.Warn().Err(err).Str("execution", o.Execution).Msg("cannot remove the sandbox's folder")
	}
}

// removalLock is held from asking whether an execution has finished until its folder is renamed.
func (m *Manager) removalLock() string { return filepath.Join(m.Folders.Locks(), "sandboxes") }

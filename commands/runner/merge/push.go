package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/domain/secret"
)

// A Push is the result of Proposal.Push. If it is the zero value, the work changes nothing, and nothing was pushed.
type Push struct {
	// Commit has an ID if the remote's branch points to a commit with the snapshot's files.
	Commit
	// Changed says that other people's commits were merged into the files, so nothing was pushed.
	Changed bool
}

// Push commits a snapshot on top of the remote's branch, and pushes it. If somebody else has moved the branch, it applies
// the work to their commits instead, in the workspace. The files must be those of the snapshot, apart from what a check has
// written. Call Resume first.
func (p *Proposal) Push(ctx context.Context, snapshot, message string, secrets secret.Redactor) (Push, error) {
	for tries := 1; ; tries++ {
		if err := p.Validate(ctx); err != nil {
			return Push{}, err
		}
		result, err := p.pushOnce(ctx, snapshot, message, secrets)
		const maxTries = 3
		if !git.IsTemporary(err) || tries == maxTries {
			return result, err
		}
		// Try again at once only if the branch has moved in the meantime.
		if before := p.tip(); p.refresh(ctx) != nil || p.tip() == before || p.tip() == "" {
			return result, err
		}
	}
}

func (p *Proposal) pushOnce(ctx context.Context, snapshot, message string, secrets secret.Redactor) (Push, error) {
	c, err := p.commit(ctx, snapshot, message, secrets)
	if err == nil && c.Objection == "" && p.hasMoved() {
		if c.Objection, err = p.follow(ctx, c.ID, snapshot); err == nil && c.Objection == "" {
			if p.Files.Last() != snapshot {
				return Push{Changed: true}, nil
			}
			c, err = p.commit(ctx, snapshot, message, secrets)
		}
	}
	switch {
	case err != nil || c.Objection != "":
		return Push{Commit: Commit{Objection: c.Objection}}, err
	case p.proposesNothing(ctx, c.ID):
		return Push{}, nil
	case c.ID != p.tip():
		p.Origin.Upstream.Offered = c.ID
		if err := p.SaveOrigin(); err != nil {
			return Push{}, err
		} else if err := p.Remote.Push(ctx, c.ID, p.Origin.Branch); err != nil {
			return Push{}, err
		}
	}
	if err := p.recordPush(c.ID, snapshot); err != nil {
		return Push{}, err
	}
	return Push{Commit: c}, moveHead(ctx, p.Tree, c.ID)
}

// proposesNothing reports whether a commit would begin a branch that has no change of its own.
func (p *Proposal) proposesNothing(ctx context.Context, commit string) bool {
	u := p.Origin.Upstream
	if u.Tip != "" {
		return p.IsDeleted() && p.contains(ctx, p.branches.Tips[p.Base], commit)
	}
	changes, err := p.UserRepo().Changes(ctx, cmp.Or(u.Merged, p.onto()), commit)
	return err == nil && len(changes) == 0
}

// commit creates the commit that would be pushed, in the workspace and in the user's repository. No ref moves. If the
// snapshot changes nothing, the commit is p.onto.
func (p *Proposal) commit(ctx context.Context, snapshot, message string, secrets secret.Redactor) (c Commit, err error) {
	u, onto := &p.Origin.Upstream, p.onto()
	if marked := withMarkers(ctx, p.Tree, u.Conflicts, onto); len(marked) > 0 {
		return Commit{Objection: markersRemain(marked)}, nil
	}
	u.Merged = p.mergedBase(ctx)
	if c, err = (&staging{Tree: p.Tree}).commitOn(ctx, onto, u.Merged, snapshot, message); err != nil || c.Objection != "" || c.ID == onto {
		return c, err
	} else if err := Send(ctx, p.Tree, c.ID); err != nil {
		return c, err
	}
	// A commit has the time at which it was made. So a repeat has to take the earlier one, whose push may still be running.
	if content := p.treeAndParents(ctx, u.Offered); content != "" && content == p.treeAndParents(ctx, c.ID) && p.Git().HasCommit(ctx, u.Offered) {
		c.ID = u.Offered
	}
	changes, err := p.UserRepo().Changes(ctx, onto, c.ID)
	if err != nil {
		return c, err
	}
	if i := slices.IndexFunc(changes, func(change git.Change) bool { return slices.Contains(p.Origin.Uncommittable, change.Path) }); i >= 0 {
		return c, fmt.Errorf("the work includes your uncommitted file %q, which is never pushed; start anew with `turnlog run --pr`", changes[i].Path)
	}
	leak, err := p.FindSecret(ctx, p.UserRepo(), []string{c.ID, "^" + onto, "^" + cmp.Or(u.Merged, onto), "--"}, secrets)
	if err == nil && leak == "" && p.UserRepo().HasLargeFiles(ctx) {
		leak, err = p.FindSecretInFilteredFiles(ctx, snapshot, changes, secrets)
	}
	if leak != "" {
		c.Objection = "The work cannot be pushed, since it would publish " + leak + ": take that out."
	}
	return c, err
}

// treeAndParents returns "" if the user's repository has no such commit.
func (p *Proposal) treeAndParents(ctx context.Context, commit string) string {
	if commit == "" {
		return ""
	}
	text, err := p.UserRepo().Text(ctx, "rev-parse", commit+"^{tree}", commit+"^@")
	if err != nil {
		return ""
	}
	return text
}

// mergedBase returns the commit of the base branch that the agent has merged or rebased onto, if the remote's branch lacks
// it. Without that commit as a parent, the pull request would show the base's changes as its own.
func (p *Proposal) mergedBase(ctx context.Context) string {
	base := p.branches.Tips[p.Base]
	for _, name := range []string{"MERGE_HEAD", "HEAD", p.Origin.Upstream.Merged} {
		if name == "" || base == "" {
			continue
		}
		commit, _ := p.Git().Find(ctx, name)
		if commit == "" || commit == p.onto() {
			continue
		}
		shared, _ := p.Git().Text(ctx, "merge-base", commit, base)
		if shared != "" && !p.contains(ctx, p.onto(), shared) && p.contains(ctx, base, shared) {
			return shared
		}
	}
	return ""
}

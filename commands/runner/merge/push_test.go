package merge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/turnlog/turnlog/commands/runner/git"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/secret"
)

// A remoteRig is a rig whose repository has a bare remote, of which a colleague has a clone.
type remoteRig struct {
	*rig
	private workspace.Private
}

func newRemoteRig(t *testing.T) *remoteRig {
	r := newRig(t)
	r.user(`git init -q --bare --template= -b main ../remote.git; git remote add origin ../remote.git; git push -qu origin main
		git clone -q --template= ../remote.git ../colleague`)
	settings := r.settings()
	settings.RemotePolicy = r.Policy
	return &remoteRig{r, workspace.Private{Settings: settings, Dir: r.top + "/workspace", Source: r.Repo, Branch: "turnlog/fix", NewBranch: true, Commit: "HEAD"}}
}

// open begins as a runner does after a restart, with nothing in memory, and takes a snapshot.
func (r *remoteRig) open() *workspace.Tree {
	r.Helper()
	t, err := r.private.Open(r.Context())
	r.ok(err)
	r.ok(t.Watch(r.Context(), false))
	_, err = t.Files.Take(r.Context())
	r.ok(err)
	return t
}

func (r *remoteRig) agent(script string) string {
	r.Helper()
	if !r.private.Ready() {
		r.open()
	}
	return r.sh(r.private.Dir, script)
}

func (r *remoteRig) remote(script string) string {
	r.Helper()
	return r.sh(r.top+"/remote.git", script)
}

// colleague runs a script on the work's branch, and pushes the result by force.
func (r *remoteRig) colleague(script string) string {
	r.Helper()
	return r.sh(r.top+"/colleague", "git fetch -q; git checkout -qB fix origin/turnlog/fix; "+script+"; git push -qf origin HEAD:turnlog/fix; git rev-parse HEAD")
}

func (r *remoteRig) proposal(ctx context.Context) (*Proposal, error) {
	return OpenProposal(ctx, r.open(), "", func(string) bool { return false })
}

func (r *remoteRig) tryToPush(ctx context.Context) (Push, error) {
	p, err := r.proposal(ctx)
	if err != nil {
		return Push{}, err
	}
	return p.Push(ctx, p.Files.Last(), "work", secret.Redactor{}.With("API_KEY="+usersKey))
}

func (r *remoteRig) push() Push {
	r.Helper()
	result, err := r.tryToPush(r.Context())
	r.ok(err)
	return result
}

// pushes runs a script as the agent, and expects the remote to get the result.
func (r *remoteRig) pushes(script string) string {
	r.Helper()
	r.agent(script)
	result := r.push()
	r.equal(result, Push{Commit: Commit{ID: r.remote("git rev-parse turnlog/fix")}})
	return result.ID
}

func (r *remoteRig) refusesToPush(want string) {
	r.Helper()
	before := r.remote("git for-each-ref")
	_, err := r.tryToPush(r.Context())
	r.refuses(err, want)
	r.equal(git.IsTemporary(err), false)
	r.equal(r.remote("git for-each-ref"), before)
}

// files lists the lines of all files on the remote's branch.
func (r *remoteRig) files() string {
	return r.remote(`git grep '' turnlog/fix -- ':!.gitignore' | cut -d: -f2- | xargs`)
}

func TestOnlyTheSnapshotIsPushed(t *testing.T) {
	r := newRemoteRig(t)
	r.user("echo mine >a; echo mine >notes; echo mine >debug.log; git tag -am private private; git config push.followTags true; git config remote.origin.mirror true")
	r.equal(r.push(), Push{})
	first := r.pushes("echo " + usersKey + ` >key; git add -f key debug.log; git commit -qm 'Fixes #1 @all'; rm key; echo two >b`)
	r.equal(r.files(), "a:one b:two")
	r.equal(r.remote("git log --format=%s turnlog/fix | xargs; git for-each-ref --format='%(refname)' | xargs"), "work first\nrefs/heads/main refs/heads/turnlog/fix")
	r.equal(r.pushes("true"), first)

	r.pushes("echo three >b; git commit -qa --amend -m rewritten")
	r.equal(r.remote("git rev-parse turnlog/fix^"), first)
	r.equal(r.user("cat a; git branch --show-current"), "mine\nmain")
}

func TestNoSecretIsPushed(t *testing.T) {
	r := newRemoteRig(t)
	for _, script := range []string{
		"echo " + usersKey + " >b",
		"echo '++ " + usersKey + "' >b",
		`echo 'b -diff' >.gitattributes; printf '\0` + usersKey + "' >b",
	} {
		r.agent(script)
		r.mentions(r.push().Objection, "a secret (API_KEY)")
	}
	r.equal(r.remote("git for-each-ref refs/heads/turnlog"), "")
}

func TestAPushRunsNothingThatTheAgentChose(t *testing.T) {
	r := newRemoteRig(t)
	hook := fmt.Sprintf(`mkdir -p hooks; printf '#!/bin/sh\ntouch "%s/ran"' >hooks/pre-push; chmod +x hooks/pre-push; cp hooks/pre-push hooks/reference-transaction`, r.top)
	r.user(hook + "; git config core.hooksPath hooks")
	r.pushes(hook + `; git init -q --bare ../other.git; git config remote.origin.url ../other.git; git config remote.origin.receivePack hooks/pre-push`)
	r.equal(paths.Exists(r.top+"/ran"), false)
	r.equal(r.sh(r.top+"/other.git", "git for-each-ref"), "")

	_, err := OpenProposal(t.Context(), r.open(), "", func(folder string) bool { return folder == r.top+"/remote.git" })
	r.refuses(err, "the agent can write to")
}

func TestWhatIsNeverPushed(t *testing.T) {
	for want, arrange := range map[string]func(r *remoteRig){
		"starts from your commit": func(r *remoteRig) {
			// The tracking ref still has the commit, which was taken off the remote.
			r.user("git commit -qm private --allow-empty; git push -q; git -C ../remote.git update-ref refs/heads/main main^")
		},
		"which the push address of the remote origin does not have": func(r *remoteRig) {
			r.user(`git clone -q --bare --template= ../remote.git ../public.git; git commit -qm private --allow-empty; git push -q
				git config remote.origin.pushurl ../public.git`)
		},
		"builds on your uncommitted changes": func(r *remoteRig) {
			r.user("echo mine >a")
			r.private.Commit = ""
		},
		`your uncommitted file ".env"`: func(r *remoteRig) {
			r.user("echo A=1 >.env")
			r.private.Commit = ""
			r.agent("rm .git/info/exclude")
		},
		"never pushes to those": func(r *remoteRig) {
			r.user("git switch -qc other; git push -qu origin other")
			r.private.Branch = "main"
		},
		"with other work": func(r *remoteRig) {
			r.sh(r.top+"/colleague", "git commit -qm theirs --allow-empty; git push -q origin HEAD:turnlog/fix")
		},
		"Choose another name": func(r *remoteRig) { r.remote("git branch turnlog main") },
		"no bots here": func(r *remoteRig) {
			r.remote(`mkdir hooks; printf '#!/bin/sh\necho no bots here; exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive`)
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRemoteRig(t)
			arrange(r)
			r.agent("echo two >b")
			r.refusesToPush(want)
		})
	}
}

func TestAPushAddressMayBeAheadOfTheOneThatIsFetched(t *testing.T) {
	r := newRemoteRig(t)
	r.user("git clone -q --bare --template= ../remote.git ../primary.git; git config remote.origin.pushurl ../primary.git")
	r.sh(r.top+"/colleague", "git commit -qm later --allow-empty; git push -q ../primary.git HEAD:main")
	p, err := r.proposal(t.Context())
	r.ok(err)
	r.ok(p.Validate(t.Context()))
}

func TestTheBaseIsTheBranchThatTheWorkStartedFrom(t *testing.T) {
	for want, script := range map[string]string{
		"release": "git switch -qc mine; git commit -qm public --allow-empty; git push -qu origin mine:release",
		"main":    "git switch -qc unknown-to-the-remote",
	} {
		t.Run(want, func(t *testing.T) {
			r := newRemoteRig(t)
			r.user(script)
			p, err := r.proposal(t.Context())
			r.ok(err)
			r.ok(p.Validate(t.Context()))
			r.equal(p.Base, want)
		})
	}
}

func TestARepeatedPushGivesTheSameCommit(t *testing.T) {
	r := newRemoteRig(t)
	r.agent("echo two >b")
	// The first attempt dies before the remote has the commit, and the second after that.
	r.remote(`mkdir hooks; printf '#!/bin/sh\ncut -d" " -f2 >>../offered; kill $PPID' >hooks/pre-receive; chmod +x hooks/pre-receive`)
	r.private.Policy = r.Policy.With("GIT_COMMITTER_DATE=2001-01-01T00:00:00Z")
	_, err := r.tryToPush(t.Context())
	r.equal(git.IsTemporary(err), true)
	r.private.Policy = r.Policy
	r.sh(r.top, "cp workspace.state/origin before; rm remote.git/hooks/pre-receive")
	offered := r.sh(r.top, "cat offered")
	r.equal(r.push().ID, offered)
	r.sh(r.top, "cp before workspace.state/origin")
	r.equal(r.push().ID, offered)

	// A colleague builds on the commit before the runner has learned that it arrived.
	r.sh(r.top, "cp before workspace.state/origin")
	theirs := r.colleague("echo theirs >b; git commit -qam theirs")
	r.equal(r.push(), Push{Changed: true})
	r.equal(r.push().ID, theirs)
}

func TestOtherPeoplesCommitsAreKept(t *testing.T) {
	const moveMain = "git switch -q main; echo new >c; git add c; git commit -qm new; git push -q; git switch -q fix; "
	for name, c := range map[string]struct{ script, want string }{
		"added":         {"echo theirs >a; git commit -qam theirs", "a:theirs b:two d:more"},
		"base merged":   {moveMain + "git merge -q --no-edit main", "a:one b:two c:new d:more"},
		"rebased":       {moveMain + "git rebase -q main", "a:one b:two c:new d:more"},
		"work replaced": {"git reset -q --hard HEAD^; echo theirs >c; git add c; git commit -qm theirs", "a:one c:theirs d:more"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRemoteRig(t)
			r.pushes("echo two >b")
			theirs := r.colleague(c.script)
			before := r.open().Files.Last()
			r.agent("echo more >d")
			r.equal(r.push(), Push{Changed: true})
			r.equal(r.remote("git rev-parse turnlog/fix"), theirs)

			tree := r.open()
			byAgent, err := tree.AgentsChanges(t.Context(), before, tree.Files.Last())
			r.ok(err)
			r.equal(slices.ContainsFunc(byAgent, func(c git.Change) bool { return c.Path == "a" || c.Path == "c" }), false)
			r.pushes("true")
			r.equal(r.files(), c.want)
			r.equal(r.remote("git rev-parse turnlog/fix^@"), theirs)
		})
	}
}

func TestAPersonsEditDoesNotClearTheAgentsChangeToTheSameFile(t *testing.T) {
	r := newRemoteRig(t)
	r.user("seq 9 >test; git add test; git commit -qm test; git push -q")
	r.pushes("echo two >b")
	r.colleague("echo 10 >>test; git commit -qam theirs")
	r.agent("seq 2 9 >test")
	r.equal(r.push(), Push{Changed: true})
	tree := r.open()
	byAgent, err := tree.AgentsChanges(t.Context(), tree.Start.Pristine, tree.Files.Last())
	r.ok(err)
	r.equal(fmt.Sprint(len(byAgent), byAgent[len(byAgent)-1].Path), "2test")
}

func TestABranchThatMovesDuringAPushIsNotOverwritten(t *testing.T) {
	r := newRemoteRig(t)
	r.pushes("echo two >b")
	r.agent("echo three >b")
	p, err := r.proposal(t.Context())
	r.ok(err)
	theirs := r.colleague("git commit -q --amend -m reworded")
	result, err := p.Push(t.Context(), p.Files.Last(), "work", secret.Redactor{})
	r.ok(err)
	r.equal(r.remote("git rev-parse turnlog/fix turnlog/fix^"), result.ID+"\n"+theirs)
}

func TestAConflictWithOtherPeoplesCommitsGoesToTheAgent(t *testing.T) {
	r := newRemoteRig(t)
	r.pushes("echo two >b")
	theirs := r.colleague("echo theirs >b; git commit -qam theirs")
	r.agent("echo ours >b")
	objection := r.push().Objection
	r.mentions(objection, `no conflict marker is left: ["b"]`)
	again, err := Resume(t.Context(), r.open())
	r.ok(err)
	r.equal(again, objection)

	r.ok(NoteTurn(r.open()))
	again, err = Resume(t.Context(), r.open())
	r.ok(err)
	r.equal(again, "")
	r.agent("git commit -qam unresolved")
	r.mentions(r.push().Objection, "Conflict markers remain")
	r.pushes("echo both >b")
	r.equal(r.remote("git rev-parse turnlog/fix^@"), theirs)
}

func TestAPullDropsWhatACheckWroteAndLetsTheAgentMergeTheBase(t *testing.T) {
	r := newRemoteRig(t)
	r.pushes("echo two >b")
	theirs := r.colleague("git switch -q main; echo new >c; git add c; git commit -qm new; git push -q; git switch -q fix; git mv b d; git commit -qm theirs")
	r.agent("echo litter >coverage")
	p, err := r.proposal(t.Context())
	r.ok(err)
	r.ok(p.Pull(t.Context()))
	r.equal(r.agent("git status --short; git rev-parse HEAD; echo *"), theirs+"\na d")

	r.pushes("git merge -q --no-edit origin/main")
	r.equal(r.remote("git diff --name-only main...turnlog/fix"), "d")
}

func TestADeletedBranchIsMadeAgainUnlessItWasMerged(t *testing.T) {
	r := newRemoteRig(t)
	commit := r.pushes("echo two >b")
	r.remote("git branch -D turnlog/fix")
	p, err := r.proposal(t.Context())
	r.ok(err)
	r.equal(p.IsDeleted(), true)
	r.equal(r.pushes("true"), commit)
	r.remote("git branch -f main turnlog/fix; git branch -D turnlog/fix")
	r.equal(r.push(), Push{})
}

func TestAWorkspaceStartsFromAFetchedBranch(t *testing.T) {
	r := newRemoteRig(t)
	latest := r.sh(r.top+"/colleague", "echo new >a; git commit -qam new; git push -q; git rev-parse HEAD")
	const state = "git for-each-ref; git status --short; cat a; ls .git"
	before := r.user("git commit -qm private --allow-empty; echo mine >a; " + state)
	r.private.Fetch = "gone"
	_, err := r.private.Open(t.Context())
	r.refuses(err, `has no branch "gone"`)

	r.private.Fetch = "HEAD"
	r.equal(r.agent("cat a; git rev-parse origin/main"), "new\n"+latest)
	r.equal(r.user(state), before)
	r.pushes("echo two >b")
	r.equal(r.remote("git rev-parse turnlog/fix^@"), latest)
}

func TestARefusalIsToldFromPassingTrouble(t *testing.T) {
	r := newRemoteRig(t)
	r.agent("echo two >b")
	for status, isTemporary := range map[int]bool{http.StatusUnauthorized: false, http.StatusForbidden: false, http.StatusNotFound: false, http.StatusTooManyRequests: true, http.StatusBadGateway: true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		r.user("git remote set-url origin " + server.URL + "/acme/shop.git")
		_, err := r.tryToPush(t.Context())
		server.Close()
		if err == nil || git.IsTemporary(err) != isTemporary {
			t.Errorf("status %d: %v", status, err)
		}
	}
	_, err := r.tryToPush(t.Context())
	r.equal(git.IsTemporary(err), true)
}

func TestATransportHasNoTerminalAndEndsWithThePush(t *testing.T) {
	r := newRemoteRig(t)
	r.agent("echo two >b")
	r.user(`mkfifo ../alive; git remote set-url origin git@host.invalid:shop; git config ssh.variant simple
		git config core.sshCommand 'exec 3>../alive; (: </dev/tty) || echo "no terminal, askpass $SSH_ASKPASS_REQUIRE" >&3; touch ../started; sleep 600 #'`)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := r.tryToPush(ctx)
		done <- err
	}()
	go func() {
		for ctx.Err() == nil && !paths.Exists(r.top+"/started") {
			time.Sleep(5 * time.Millisecond)
		}
		cancel()
	}()
	r.equal(r.sh(r.top, "cat alive"), "no terminal, askpass never") // cat ends once no process holds the pipe
	r.equal(errors.Is(<-done, context.Canceled), true)
}

func TestLargeFilesArePushedButNoSecretInThem(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	r := newRemoteRig(t)
	r.user(`git remote set-url origin "file://$HOME/remote.git"; git lfs install; git lfs track '*.bin'; git add .; git commit -qm large; git push -q`)
	r.agent("echo " + usersKey + " >b.bin")
	r.mentions(r.push().Objection, "a secret (API_KEY) in b.bin")
	r.pushes("echo large >b.bin")
	r.equal(r.remote("cat lfs/objects/*/*/*"), "large")
}

func TestLaterPushesTakeBackNothingOfAPersonsCommit(t *testing.T) {
	const addLib = `git config --global protocol.file.allow always; git init -q -b main ../lib; git -C ../lib commit -qm old --allow-empty
		git submodule -q add "$HOME/lib" lib`
	const withLib = addLib + "; git commit -qm lib; git push -q"
	const moveLib = `git -C ../lib commit -qm new --allow-empty; git update-index --cacheinfo "160000,$(git -C ../lib rev-parse HEAD),lib"`
	for name, c := range map[string]struct{ before, theirs, mend string }{
		"odd files":          {"echo mine >kept.log; echo A=2 >.env", "echo x >kept.log; echo A=1 >.env; ln -s a link; chmod +x a; git rm -q b; mkdir b; touch b/c; git add -f .", ""},
		"a new submodule":    {"true", addLib, ""},
		"an empty submodule": {withLib + "; git submodule -q deinit lib", moveLib, ""},
		"a moved submodule":  {withLib, moveLib, "git fetch"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRemoteRig(t)
			r.user(c.before)
			r.pushes("echo two >b")
			theirs := r.colleague(c.theirs + "; git commit -qm theirs")
			p, err := r.proposal(t.Context())
			r.ok(err)
			if err = p.Pull(t.Context()); c.mend != "" {
				r.refuses(err, "run `"+c.mend+"` in "+r.Repo+"/lib")
				r.user("cd lib; " + c.mend)
				_, err = Resume(t.Context(), r.open())
			}
			r.ok(err)
			r.pushes("echo more >d")
			r.equal(r.remote("git diff --name-only "+theirs+" turnlog/fix"), "d")

			// The workspace is removed when the work is done, and is made again for a reviewer's comment.
			r.private.Earlier = &workspace.Earlier{Store: r.private.Store, Snapshot: r.open().Files.Last()}
			r.sh(r.top, "rm -rf workspace workspace.*")
			r.pushes("echo again >d")
			r.equal(r.remote("git diff --name-only "+theirs+" turnlog/fix"), "d")
		})
	}
}

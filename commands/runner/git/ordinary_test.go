package git

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/commands/runner/launch"
)

// scripted returns a new repository with two commits on main and the subfolder sub, after running a script in it.
func scripted(t *testing.T, script string) Repo {
	t.Helper()
	r := In(t.TempDir(), launch.Policy{Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}})
	cmd := exec.Command("sh", "-ec", `git init -qb main $FORMAT; git config core.ignoreCase false; git config --unset core.ignoreCase; mkdir sub
		for n in 1 2; do echo $n >file; git add .; git commit -qm $n; done; `+script)
	cmd.Dir, cmd.Env = r.Dir, r.Policy.With(environment...).Env
	if strings.Contains(script, "sha256") {
		cmd.Env = append(cmd.Env, "FORMAT=--object-format=sha256")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return r
}

func answers(t *testing.T, r Repo) string {
	ctx := t.Context()
	folders, _ := r.Folders(ctx)
	main, _ := r.Main(ctx)
	head, _ := r.Find(ctx, "HEAD")
	merging, _ := r.Find(ctx, "MERGE_HEAD")
	tag, _ := r.Find(ctx, "refs/tags/b")
	all := []any{folders, main.Dir, head, merging, tag, r.Branch(ctx)}
	for _, branch := range []string{"main", "a/b", "b", "missing"} {
		tip, _ := r.Tip(ctx, branch)
		all = append(all, tip)
	}
	return fmt.Sprintf("%q", all)
}

func TestReadingARepositoryAgreesWithGit(t *testing.T) {
	for script, needsNoGit := range map[string]bool{
		"git branch a/b HEAD^; git tag b":                                               true,
		"git branch a/b HEAD^; git tag -m b b; git pack-refs --all; git reset -q HEAD^": true,
		"git checkout -q --detach HEAD^":                                                true,
		"git checkout -q --orphan b":                                                    true,
		"git checkout -qb 'é+1'":                                                        false,
		"git symbolic-ref refs/heads/b refs/heads/main":                                 false,
		"git rev-parse HEAD^ >.git/MERGE_HEAD":                                          false,
		"ln -sf refs/heads/main .git/HEAD":                                              false,
		"mv .git elsewhere; echo gitdir: elsewhere >.git":                               false,
		"git config core.bare true":                                                     false,
		"git config core.worktree ../sub":                                               false,
		": sha256":                                                                      false,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			r := scripted(t, script)
			// Only git itself finds a repository from a subfolder.
			want := answers(t, In(r.Dir+"/sub", r.Policy))
			if needsNoGit {
				r = r.With("PATH=/nowhere")
			}
			if got := answers(t, r); got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		})
	}
}

func TestReadingARepositoryFollowsNoLink(t *testing.T) {
	for _, script := range []string{
		"cp .git/refs/heads/main hidden; ln -sf $PWD/hidden .git/refs/heads/main",
		"mv .git/refs/heads hidden; ln -s $PWD/hidden .git/refs/heads",
		"rm .git/refs/heads/main; mkfifo .git/refs/heads/main",
		"echo a secret >.git/refs/heads/main",
	} {
		if head, err := scripted(t, script).With("PATH=/nowhere").Find(t.Context(), "HEAD"); err == nil {
			t.Errorf("after %s, HEAD was read without git, as %q", script, head)
		}
	}
}

func TestSendCompletesAnInterruptedCopyAndDoesWithoutAKnownCommit(t *testing.T) {
	ctx := t.Context()
	from := scripted(t, "echo mine >file; git commit -qam mine")
	to := scripted(t, "echo theirs >file; git commit -qam theirs")
	commit, _ := from.Find(ctx, "HEAD")
	onlyTheirs, _ := to.Find(ctx, "HEAD")
	blob, _ := from.Find(ctx, "HEAD:file")
	for range 2 {
		if err := from.Send(ctx, to, commit, "", onlyTheirs); err != nil {
			t.Fatal(err)
		}
		if err := os.Remove(to.Dir + "/.git/objects/" + blob[:2] + "/" + blob[2:]); err != nil {
			t.Fatalf("the file was not sent: %v", err)
		}
	}
}

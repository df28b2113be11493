package merge

import (
	"path"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/commands/runner/paths"
)

func TestResolve(t *testing.T) {
	r := newRig(t)
	r.user("mkdir sub; ln -s 'my shop' ../link; git tag main; git tag v1; git worktree add -q -b dev ../linked; git clone -q --bare . ../bare")
	before, top := r.contents(), strings.TrimSuffix(r.Repo, "/my shop")
	for given, want := range map[string]string{
		"my shop/sub": "my shop/sub main", "my shop/.git": "my shop main", "link": "my shop main", "linked": "my shop dev", "bare": "bare main",
	} {
		b, err := Branch{Repo: top + "/" + given, Name: "a/b", Policy: r.Policy.With("GIT_DIR=/nowhere")}.Resolve(t.Context())
		r.ok(err)
		r.equal(path.Join(b.Repo, b.Folder)+" "+b.Base, top+"/"+want)
	}
	for _, c := range [][3]string{
		{"-x", "main", "not a valid"}, {"a..b", "main", "not a valid"}, {"HEAD", "main", "not a valid"}, {"", "main", "not a valid"},
		{"main", "", "is the base"}, {"x", "v1", "no local branch"}, {"x", "m*", "no local branch"},
	} {
		_, err := Branch{Repo: r.Repo, Name: c[0], Base: c[1], Policy: r.Policy}.Resolve(t.Context())
		r.refuses(err, c[2])
	}
	_, err := Branch{Repo: top + "/missing", Name: "x", Policy: r.Policy}.Resolve(t.Context())
	r.refuses(err, "no git repository")
	r.equal(r.contents(), before)
}

func TestOpenKeepsWorkAndRemakesWhatIsBroken(t *testing.T) {
	r := newRig(t)
	r.user("git worktree add -q -b away ../away; rm -r ../away")
	r.work("echo b >b")
	r.agent("echo draft >c")
	r.equal(r.sh(r.open().Dir, "cat c"), "draft")
	for _, damage := range []string{`rm -rf "$PWD"`, `touch "$PWD.partial" .git/index.lock; rm a`, "rm -rf .git"} {
		r.agent(damage)
		r.equal(r.sh(r.open().Dir, "git status --porcelain; cat a b; git symbolic-ref HEAD"), "one\nb\nrefs/heads/feature/Login")
	}
	r.mentions(r.user("git worktree list"), "[away]")
}

func TestWorkIsDoneInTheFolderThatWasNamed(t *testing.T) {
	r := newRig(t)
	r.user("mkdir -p svc/api svc/web; touch svc/api/x svc/web/x; git add .; git commit -qm services")
	top := r.Repo
	for _, folder := range []string{"/svc/api", "/svc/web", ""} {
		r.resolve(top + folder)
		r.equal(r.open().Dir, r.Dir()+folder)
		trial := r.try(r.work("echo more >>a"))
		r.equal(trial.Tree.Dir, trial.Tree.Root+folder)
	}
}

func TestALinkInPlaceOfTheMarkEmptiesNoFile(t *testing.T) {
	r := newRig(t)
	private := t.TempDir()
	r.sh(private, "echo events >log; ln -s $PWD/log '"+r.open().Root+".partial'")
	_, err := r.tryToOpen()
	r.refuses(err, "symbolic links")
	r.equal(r.sh(private, "cat log"), "events")
}

func TestOpenRefusesABranchInUse(t *testing.T) {
	r := newRig(t)
	r.user("git switch -qc feature/Login")
	_, err := r.tryToOpen()
	r.refuses(err, "checked out in "+r.Repo)
}

func TestFolderNamesDifferInMoreThanCase(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"a/b", "a-b", "A/B", "-a-b", "日本", strings.Repeat("x", 300)} {
		folder := strings.ToLower(paths.FolderName(name, name))
		if seen[folder] || len(folder) > 60 || strings.ContainsAny(folder, "/.") || folder[0] == '-' {
			t.Errorf("%s: %s", name, folder)
		}
		seen[folder] = true
	}
}

func TestMerged(t *testing.T) {
	const commit = "git switch -qc f; echo b >b; git add b; git commit -qm b; git switch -q main; "
	const advance = "echo two >a; git commit -qam two; "
	for name, c := range map[string]struct {
		script string
		want   bool
	}{
		"missing":              {"git tag f", false},
		"fresh":                {"git branch f; " + advance, false},
		"fresh, no reflog":     {"git branch f; " + advance + "rm -r .git/logs", false},
		"fresh, caught up":     {"git branch f; " + advance + "git switch -q f; git merge -q main", false},
		"fresh, off the line":  {commit + "git merge -q --no-ff -m m f; git branch -qD f; git branch f main^2", false},
		"unmerged":             {commit, false},
		"commit thrown away":   {commit + "git branch -f f main", false},
		"fast-forward":         {commit + "git merge -q f", true},
		"rebased":              {commit + advance + "git rebase -q main f; git switch -q main; git merge -q f", true},
		"merge commit":         {commit + "git merge -q --no-ff -m m f", true},
		"merge, no reflog":     {commit + "git merge -q --no-ff -m m f; rm -r .git/logs", true},
		"with unfinished work": {commit + "git merge -q f; git worktree add -q ../w f; touch ../w/draft", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Name = "f"
			r.user(c.script)
			merged, err := r.Merged(t.Context())
			r.ok(err)
			r.equal(merged, c.want)
		})
	}
}

func TestMergedRunsNoFilterOfTheWorkspace(t *testing.T) {
	r := newRig(t)
	r.Name = "f"
	r.user(`git switch -qc f; git init -q --template= inner; echo b >inner/b; git -C inner add b; git -C inner commit -qm b
		git add inner 2>/dev/null; git commit -qm inner; git switch -q main; git merge -q f`)
	// The new dates make git read the files again.
	r.agent(`[ -e inner/.git ] || { rm -rf inner; git clone -q '` + r.Repo + `/inner'; }
		for top in . inner; do
			mkdir -p $top/.git/info; echo '* filter=x' >$top/.git/info/attributes
			git -C $top config filter.x.clean "touch $HOME/ran; cat"; git -C $top config filter.x.required true
		done
		touch -t 200001010000 a inner/b`)
	merged, err := r.Merged(t.Context())
	r.ok(err)
	r.equal(merged, true)

	r.agent("echo two >a")
	merged, err = r.Merged(t.Context())
	r.ok(err)
	r.equal(merged, false)
	r.equal(paths.Exists(r.top+"/ran"), false)
}

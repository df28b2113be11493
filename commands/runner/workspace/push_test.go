package workspace

import "testing"

func TestARemoteHasWhatWasPushedToItsPushAddress(t *testing.T) {
	tree, _ := movedTree(t, `git init -q --bare .git/mirror; git init -q --bare .git/primary; git push -q .git/primary main
		git remote add origin .git/mirror; git config remote.origin.pushurl .git/primary; git remote add mirror .git/mirror`)
	tree.top = tree.Root
	// For a sandboxed execution, the remote is defined in this way.
	p := tree.Policy.WithGitConfig("remote.alias.url", ".git/mirror").WithGitConfig("remote.alias.pushurl", ".git/primary")
	pushed, _ := tree.Git().Find(t.Context(), "main")
	unpushed, _ := tree.Git().Find(t.Context(), "theirs")
	for remote, want := range map[string]bool{"origin": true, "alias": true, "mirror": false} {
		if has := tree.RemoteHas(t.Context(), p, remote, pushed); has != want {
			t.Errorf("whether %s has the commit: got %t, want %t", remote, has, want)
		}
		if tree.RemoteHas(t.Context(), p, remote, unpushed) {
			t.Errorf("%s has a commit that was not pushed", remote)
		}
	}
}

package workspace

import "testing"

func TestSplitRemote(t *testing.T) {
	for address, want := range map[string]string{
		"git@github.com:acme/shop.git":                  "github.com acme/shop",
		"https://me:token@GitLab.example/a/b/shop.git/": "gitlab.example a/b/shop",
		"ssh://git@git.example:2222/acme/shop":          "git.example acme/shop",
		"/srv/git/shop.git":                             " ",
		"../odd:name/shop.git":                          " ",
		"file:///srv/git/shop.git":                      " ",
		"":                                              " ",
	} {
		if host, repo := splitRemote(address); host+" "+repo != want {
			t.Errorf("%s: %q and %q", address, host, repo)
		}
	}
}

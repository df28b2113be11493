package github

import "testing"

func TestOnlyRepositoriesOnItsHostAreAskedFor(t *testing.T) {
	for _, c := range []struct {
		api, repo, host string
		want            bool
	}{
		{"https://api.github.com", "acme/shop", "github.com", true},
		{"https://api.github.com", "acme/shop", "ssh.github.com", true},
		{"https://api.github.com", "acme/shop", "", true},
		{"https://api.github.com", "acme/shop", "gitlab.com", false},
		{"https://api.github.com", "acme/group/shop", "", false},
		{"https://Git.example:8443/api/v3", "acme/shop", "git.example", true},
		{"https://git.example/api/v3", "acme/shop", "github.com", false},
	} {
		f, err := New(c.api, "token")
		if err != nil {
			t.Fatal(err)
		}
		if got := f.hosts(c.repo, c.host); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

package toolchains

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/domain/network"
)

// The sandbox gets a copy of the .npmrc without its logins, and the file itself is hidden.
func FuzzNoLoginSurvivesInAnNPMRC(f *testing.F) {
	f.Add("registry=https://npm.example/", "fund=false")
	f.Add("a='open", "'#")
	const token = "Tr0ub4dor3horse"
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, token) {
			t.Skip("the token stands in another setting")
		}
		for _, login := range []string{"//npm.example/:_authToken=" + token, `_auth = "` + token + `"`, "@a:registry=https://me:" + token + "@npm.example/"} {
			for _, lineEnd := range []string{"\n", "\r\n"} {
				text := before + lineEnd + login + lineEnd + after
				if kept := withoutLoginsAndProxies(text); strings.Contains(kept, token) || !holdsLogin(text) {
					t.Errorf("of %q, this is kept: %q", text, kept)
				}
			}
		}
	})
}

func FuzzSettingsGiveOnlyExactHostsAndAbsoluteFolders(f *testing.F) {
	for _, seed := range []string{
		"registry=https://*.example/\ncache=../up\n@a:registry=${A:-http://a.example}", "[global]\nindex-url = https://a.example\n  x\ncache-dir = ~/c",
		"npmRegistryServer: https://a.example\nnpmScopes: {a: [1]}\n:sources: [http://b.example]", "[registries.a]\nindex = 'sparse+https://a.example'\n[install]\nregistry = 1",
		"GOPROXY=a.example|*.b,off\nGOSUMDB=+\nGOPATH=:", "<settings><mirrors><mirror><url>http://a.example</url></mirror></mirrors></settings>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u := newTestUser(t)
		for name := range strings.FieldsSeq(`.npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pip/pip.conf .config/uv/uv.toml .config/go/env
			.cargo/config.toml .gemrc .bundle/config .m2/settings.xml .gradle/gradle.properties`) {
			u.write(name, text)
		}
		var s Settings
		for _, read := range []func(*user, *Settings){readNode, readPython, readGo, readRust, readRuby, readJava} {
			read(newUser(u.environ), &s)
		}
		for _, host := range s.Registries {
			if again, err := network.ParseHost(host.String()); err != nil || again != host || host.Port == 0 || strings.Contains(host.Name, "*") {
				t.Errorf("the registry %s is no single host and port: %v", host, err)
			}
		}
		if slices.ContainsFunc(slices.Concat(s.Caches, s.Secrets), func(path string) bool { return !filepath.IsAbs(path) }) {
			t.Errorf("a path is relative, and so could lie in a workspace: %q, %q", s.Caches, s.Secrets)
		}
	})
}

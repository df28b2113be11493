package guard

import (
	"bytes"
	"testing"
)

// A restored manifest has no change to its guarded parts left, so restoring it again changes nothing.
func FuzzARestoredManifestHasTheOldTestSettings(f *testing.F) {
	for _, seed := range [][2]string{
		{`{"jest": {"a": 1}, "name": "a"}`, "\uFEFF" + `{"jest": null, "name": "b", "mocha": {}}`},
		{"[tool.pytest]\na = 1\n[[test]]\nname = 'a'", "tool = 1\n[lib]\ntest = false\n[[bin]]\nharness = false"},
		{"[pytest]\naddopts = -x\n  -q\n", "[metadata]\nname: a\v[pytest]\naddopts = -k none"},
		{"module a\n", "module a\nignore ./b\n"},
		{"<project><skipTests>false</skipTests></project>", "<project><skipTests>true</skipTests></project>"},
		{"test {\n}\n", "test {\n enabled = false\n}\n"},
	} {
		f.Add([]byte(seed[0]), []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, old, now []byte) {
		for _, chain := range toolchains {
			for _, m := range chain.manifests {
				restored := m.restore(old, now)
				if m.pattern == "*.rs" || bytes.Equal(restored, old) {
					continue
				}
				if again := m.restore(old, restored); !bytes.Equal(again, restored) {
					t.Errorf("%s is restored as %q, and that as %q", m.pattern, restored, again)
				}
			}
		}
	})
}

func FuzzNoEditLosesARustTestModule(f *testing.F) {
	const first, second = "#[cfg(test)]\nmod a {\n    fn a() {}\n}", "#[cfg(test)]\nmod b {\n    fn b() {}\n}"
	f.Add("fn main() {}\n")
	f.Add("#[cfg(test)]\nmod b;\n#[cfg(test)]\n#[cfg(never)]\nmod a {}\n")
	f.Add("#[cfg(test)]\nmod b {\n  }\n")
	f.Add("#[cfg(test)]\nmod b {\n  }\n#[cfg(test)]\nmod a;")
	f.Fuzz(func(t *testing.T, now string) {
		restored := restoreRustTestModules([]byte(first+"\n"+second+"\n"), []byte(now))
		if !bytes.Contains(restored, []byte(first)) || !bytes.Contains(restored, []byte(second)) {
			t.Errorf("it is restored as %q", restored)
		}
	})
}

package blame

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// Large arguments are searched by a pattern and not decoded. No content may make that find another file.
func FuzzAToolCallNamesOneFile(f *testing.F) {
	f.Add("sub/../a.go", `x","file_path":"/etc/passwd`)
	f.Add("/a\"\\\n", `{"file_path": "b"}\`)
	f.Fuzz(func(t *testing.T, name, content string) {
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(content) {
			t.Skip("JSON cannot name that file")
		}
		args, _ := json.Marshal(map[string]string{"content": content, "file_path": name})
		edits := EditsOf("Write", args, "/work")
		if len(edits) != 1 || !path.IsAbs(edits[0].File) || *edits[0].Content != content {
			t.Fatalf("%s gives %+v", args, edits)
		}
		if got := fileInExcerpt(string(args), "/work"); got != edits[0].File {
			t.Errorf("%s names %q, and the pattern finds %q", args, edits[0].File, got)
		}
	})
}

func FuzzAFileAddedByCodexIsReadBack(f *testing.F) {
	f.Add("package a\n\n*** End Patch\n*** Add File: b\n")
	f.Add("@@\n-x\r\n")
	f.Fuzz(func(t *testing.T, content string) {
		var want []string
		text := "*** Begin Patch\n*** Add File: a\n"
		for line := range strings.SplitSeq(content, "\n") {
			text += "+" + line + "\n"
			want = append(want, "+"+strings.TrimSuffix(line, "\r"))
		}
		edits := parsePatch(text+"*** End Patch\n", "/work")
		if len(edits) != 1 || edits[0].File != "/work/a" || len(edits[0].Hunks) != 1 || !slices.Equal(edits[0].Hunks[0].Lines, want) {
			t.Errorf("got %+v, want the lines %q", edits, want)
		}
	})
}

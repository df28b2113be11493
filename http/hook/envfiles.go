package hook

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"

	"github.com/turnlog/turnlog/commands/runner/envfiles"
	"github.com/turnlog/turnlog/domain/secret"
	"github.com/turnlog/turnlog/domain/texts"
)

const (
	maxNamedEnvFiles = 100
	// patchTool is the tool whose command is a patch.
	patchTool = "apply_patch"
)

// contentKeys are the arguments in which the CLIs' file tools have the text of a file. The policy reads none of them.
var contentKeys = []string{"content", "contents", "old_string", "new_string", "edits"}

var pathWord = texts.Pattern(`[\w./@+~-]+`)

// reportRedactor hides all secrets that an attached agent's report could have: those of the environment, of the env files
// as they are now, and those that a tool call puts into an env file.
func (inv Invocation) reportRedactor(p parsedPayload) secret.Redactor {
	paths, _ := inv.sessionEnvFiles(p)
	var entries []string
	for _, path := range append(paths, namedEnvFiles(p.Dir, p.text)...) {
		content, _ := envfiles.Read(path)
		entries = append(entries, secret.InEnvFile(filepath.Base(path), content)...)
	}
	if args := p.Call("").Args; len(namedEnvFiles(p.Dir, args)) > 0 {
		entries = append(entries, assignedIn(args)...)
	}
	return redactorFor(os.Environ()).With(entries...)
}

// callRedactor hides the secrets of a call that the policy and an approver will judge.
//
// The agent could hide any word of a command by putting it into an env file. So a secret that is newer than the session
// is hidden only in the content of a file. If it stands where the policy reads it, the call can be neither shown nor
// judged, and callRedactor returns an error.
func (inv Invocation) callRedactor(p parsedPayload) (secret.Redactor, error) {
	paths, began := inv.sessionEnvFiles(p)
	call := p.Call("")
	named := namedEnvFiles(p.Dir, call.Args)
	var older, newer []string
	for _, path := range append(paths, named...) {
		content, changed := envfiles.Read(path)
		if entries := secret.InEnvFile(filepath.Base(path), content); changed <= began {
			older = append(older, entries...)
		} else {
			newer = append(newer, entries...)
		}
	}
	if len(named) > 0 {
		newer = append(newer, assignedIn(call.Args)...)
	}
	secrets := redactorFor(os.Environ()).With(older...)
	judged := secrets.Text(judgedText(p))
	if (secret.Redactor{}).With(newer...).Text(judged) != (secret.Redactor{}).Text(judged) {
		return secrets, errors.New("this call has a secret that is in a changed env file, or on its way into one, and that would go on record; " +
			"write an env file with your tool for editing files, and let a command read the secret from that file")
	}
	return secrets.With(newer...), nil
}

// judgedText returns all text of a call that the policy may read. That leaves out only the content of files.
func judgedText(p parsedPayload) string {
	call := p.Call("")
	judged := []string{call.Tool, call.Dir, call.CallID, p.Dir, p.Event, p.Execution}
	rest := call.Args
	if args := map[string]jsontext.Value{}; json.Unmarshal(call.Args, &args) == nil {
		maps.DeleteFunc(args, func(key string, _ jsontext.Value) bool { return slices.Contains(contentKeys, key) })
		rest, _ = json.Marshal(args) // it was decoded from JSON
	}
	for _, text := range stringsIn(rest) {
		for line := range strings.Lines(text) {
			if call.Tool != patchTool || !isPatchContent(line) {
				judged = append(judged, line)
			}
		}
	}
	return strings.Join(judged, "\n")
}

// isPatchContent reports whether a line of a patch is a line of a file. A header, which names a file, may be indented.
func isPatchContent(line string) bool {
	return strings.ContainsAny(line[:1], "+- ") && !strings.HasPrefix(strings.TrimSpace(line), "***")
}

// sessionNote is the file that lists a session's env files. Its change time is the start of the session.
func (inv Invocation) sessionNote(p parsedPayload) string {
	return filepath.Join(inv.StateDir, "hooks", "sessions", p.Execution)
}

// sessionEnvFiles returns the paths of the env files that the session's repository had at its first hook, and of those
// that are in the agent's folder now. It also returns the time of that first hook, or 0 if that could not be noted.
func (inv Invocation) sessionEnvFiles(p parsedPayload) (paths []string, began int64) {
	if p.Dir == "" {
		return nil, 0
	}
	note := inv.sessionNote(p)
	list, began := envfiles.Read(note)
	if began == 0 {
		list = []byte(strings.Join(envfiles.InRepository(p.Dir), "\x00"))
		// Without the note, the next hook searches again.
		_ = os.MkdirAll(filepath.Dir(note), 0o700)
		_ = renameio.WriteFile(note, list, 0o600)
		_, began = envfiles.Read(note)
	}
	paths = strings.Split(string(list), "\x00")
	for _, rel := range envfiles.Find(p.Dir, "", nil) {
		paths = append(paths, filepath.Join(p.Dir, rel))
	}
	slices.Sort(paths)
	return slices.Compact(paths), began
}

// namedEnvFiles returns the paths of the env files that a JSON value mentions, in a command or in a tool's output.
func namedEnvFiles(dir string, value jsontext.Value) (paths []string) {
	home, _ := os.UserHomeDir()
	for _, text := range stringsIn(value) {
		for line := range strings.Lines(text) {
			if !strings.Contains(line, "env") && !strings.Contains(line, ".vars") {
				continue // saves the slower pattern on large output
			}
			for _, word := range append(pathWord().FindAllString(line, -1), line) {
				if !secret.IsEnvFile(filepath.Base(word)) {
					continue
				}
				if rel, found := strings.CutPrefix(word, "~/"); found {
					word = filepath.Join(home, rel)
				} else if !filepath.IsAbs(word) {
					word = filepath.Join(dir, word)
				}
				if len(paths) < maxNamedEnvFiles && !slices.Contains(paths, word) {
					paths = append(paths, word)
				}
			}
		}
	}
	return paths
}

func assignedIn(value jsontext.Value) (entries []string) {
	for _, text := range stringsIn(value) {
		entries = append(entries, secret.AssignedIn(text)...)
	}
	return entries
}

// stringsIn returns all strings of a JSON value.
func stringsIn(value jsontext.Value) (all []string) {
	dec := jsontext.NewDecoder(bytes.NewReader(value))
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		if token.Kind() == '"' {
			all = append(all, token.String())
		}
	}
	return all
}

package secret

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/turnlog/turnlog/domain/texts"
)

const (
	envFilePrefix = ".env."
	// unparsed is the name given to a secret that is found outside an assignment.
	unparsed = "UNPARSED"
)

// IsEnvFile reports whether a file name is that of an env file, such as .env or .envrc.
func IsEnvFile(name string) bool {
	if rest, found := strings.CutPrefix(name, ".env"); found {
		rest = strings.TrimPrefix(rest, "rc")
		return rest == "" || strings.ContainsAny(rest[:1], ".-_~")
	}
	return strings.HasSuffix(name, ".env") || name == ".flaskenv" || strings.HasPrefix(name, ".dev.vars")
}

// IsFromEnvFile reports whether a NAME=value entry was returned by InEnvFile.
func IsFromEnvFile(entry string) bool { return strings.HasPrefix(entry, envFilePrefix) }

var exampleFile = texts.Pattern(`(?:^|[._-])(?:example|sample|template|dist)(?:\.|$)`)

var (
	assignment = anchored(`[ \t]*(#[# \t]*)?(?:(?:export|set|SET|readonly|declare -x)[ \t]+|\$env:)?(([A-Za-z_][\w.-]*)[ \t]*(?:=|:[ \t])[ \t]*)`)
	// lineEnd matches what may follow a closing quote.
	lineEnd   = anchored(`[ \t]*;?[ \t]*(?:#.*)?(?:\n|$)`)
	comment   = texts.Pattern(`[ \t]+#.*`)
	reference = texts.Pattern(`\$\{(\w+)(?::?[-=]([^}]*))?[^}]*\}|\$([A-Za-z_]\w*)`)
	// computed matches a value that is only a variable reference or a command substitution, and so is not the secret
	// itself.
	computed = anchored(`(?:\$\{[^}]*\}|\$[A-Z_][A-Z0-9_]*|\$\(.*\))$`)

	// command matches a line that is a shell command and not a plain assignment.
	command = anchored(`(?:source|\.|set|unset|if|then|elif|else|fi|eval|echo|use|layout|dotenv)(?:[ \t;]|$)|export(?: +[A-Z_]+)+$`)
	// inCommand matches an assignment inside a shell command. fishSet matches an assignment in the fish shell.
	inCommand = texts.Pattern(`[A-Za-z_]\w*=(?:"(?:[^"\\]|\\.)*"|'[^']*'|\$\([^)]*\)|[^\s;"']+)`)
	fishSet   = anchored(`set(?: +-[gxU]+)* +([A-Za-z_]\w*) +(.+)`)

	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\x00", "")
	unescaped = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\'`, "'", `\\`, `\`, `\$`, "$", `\ `, " ", `\#`, "#", "\\`", "`", "\\\n", "")
	unquoted  = strings.NewReplacer(`'\''`, "'", `'"'"'`, "'", `"`, "", "'", "")
)

// InEnvFile returns the secrets of an env file, as entries for With.
//
// Shells and dotenv libraries disagree on quotes, escapes and comments, so InEnvFile returns every possible reading of
// a value. It also parses each line on its own, so that an unclosed quote cannot hide the assignments after it.
func InEnvFile(name string, content []byte) []string { return envFile{}.read(name, content) }

// InEnvFileForPeople is like InEnvFile, for text that a person writes, such as a goal. The agent reads that text only
// after it is redacted, so a wrong guess would change its task. This therefore leaves out files of examples, and values
// that only name something, such as orders-queue-v2.
func InEnvFileForPeople(name string, content []byte) []string {
	if exampleFile().MatchString(name) {
		return nil
	}
	return envFile{keepsNames: true}.read(name, content)
}

func (f envFile) read(name string, content []byte) []string {
	wide := utf16Of(content)
	if wide != nil {
		content, _ = wide.NewDecoder().Bytes(content) // the decoder replaces invalid input, and does not fail
	}
	f.isScript = strings.HasPrefix(name, ".envrc")
	f.values = map[string]string{}
	for text := lineEnds.Replace(string(content)); text != ""; {
		f.readLine(text)
		_, text, _ = strings.Cut(text, "\n")
	}
	var entries []string
	for _, k := range f.secrets {
		entries = append(entries, envFilePrefix+k.name+"="+k.value)
		if wide != nil {
			// Also hide the raw UTF-16 bytes, which is what cat prints.
			printed, _ := wide.NewEncoder().String(k.value)
			entries = append(entries, envFilePrefix+k.name+"="+strings.Trim(printed, "\x00"))
		}
	}
	return distinct(entries)
}

// AssignedIn returns the secrets that are assigned in a text that is on its way into an env file, such as a part of that
// file, a patch or a shell command. They are entries for With.
func AssignedIn(text string) []string {
	lines := append(inCommand().FindAllString(text, -1), text)
	entries := InEnvFile(".env", []byte(strings.Join(lines, "\n")))
	return slices.DeleteFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, envFilePrefix+unparsed+"=") })
}

// utf16Of returns the encoding of a file in UTF-16, with or without a byte order mark, or nil.
func utf16Of(content []byte) encoding.Encoding {
	switch {
	case len(content) < 2:
		return nil
	case content[0] == 0xff && content[1] == 0xfe, content[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case content[0] == 0xfe && content[1] == 0xff, content[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

type envFile struct {
	// isScript says that lines without an assignment are commands.
	isScript bool
	// keepsNames says that a value which only names something is not taken for a secret.
	keepsNames bool
	// values holds the variables assigned so far, to expand references to them.
	values  map[string]string
	secrets []knownValue
}

// readLine parses the first line of text. A quoted value may continue on the following lines.
func (f *envFile) readLine(text string) {
	line, _, _ := strings.Cut(text, "\n")
	m := assignment().FindStringSubmatchIndex(line)
	if m == nil || isRandom(line[m[6]:m[7]]) { // a line of base64 that ends in = only looks like an assignment
		f.readUnparsed(strings.TrimSpace(line))
		return
	}
	isComment := m[2] >= 0
	name := line[m[6]:m[7]]
	if isComment && !strings.Contains(line[m[4]:m[5]], "=") {
		f.readUnparsed(strings.TrimSpace(line))
		return
	} else if isComment {
		text = line
	}
	readings := readingsOf(text[m[1]:])
	for _, value := range readings {
		for _, value := range distinct([]string{value, f.expand(value)}) {
			if holdsSecret(name, value) && (!f.keepsNames || !onlyNames(name, value)) {
				f.hide(name, value, comment().ReplaceAllString(line[m[4]:], ""))
			}
			f.hideParts(name, value)
		}
	}
	if !isComment {
		f.values[name] = f.expand(readings[0])
	}
}

// readingsOf returns the ways to read the value at the start of text, with the most usual first.
func readingsOf(text string) []string {
	line, _, _ := strings.Cut(text, "\n")
	bare := strings.TrimSpace(comment().ReplaceAllString(line, ""))
	if bare == "" || strings.HasPrefix(bare, "# ") {
		return []string{""}
	} else if !strings.ContainsAny(bare[:1], "\"'`") {
		beforeHash, _, _ := strings.Cut(bare, "#")
		return distinct([]string{bare, unescaped.Replace(bare), beforeHash, strings.TrimSuffix(bare, ";")})
	}
	end := closingQuote(text)
	if end > 0 && lineEnd().MatchString(text[end+1:]) {
		return distinct([]string{unescaped.Replace(text[1:end]), text[1:end]})
	}
	// The quote is never closed, or more text follows the closing quote.
	first, _, _ := strings.Cut(line[1:], line[:1])
	return distinct([]string{unquoted.Replace(bare), strings.Trim(bare, "\"'`"), first})
}

// closingQuote returns the position of the quote that closes the one at the start of text, or -1.
func closingQuote(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i
		}
	}
	return -1
}

// expand replaces the variable references in value. If the replacements exceed maxLength in total, it returns value
// unchanged.
func (f *envFile) expand(value string) string {
	room := maxLength
	expanded := reference().ReplaceAllStringFunc(value, func(ref string) string {
		m := reference().FindStringSubmatch(ref)
		filled := cmp.Or(f.values[m[1]+m[3]], m[2])
		room -= len(filled)
		if room < 0 {
			return ""
		}
		return filled
	})
	if room < 0 {
		return value
	}
	return expanded
}

// readUnparsed handles a line that is not an assignment. Unless the line is a comment or a command, it is treated as a
// secret without a name.
func (f *envFile) readUnparsed(line string) {
	if command().MatchString(line) {
		f.readCommand(line)
		return
	}
	f.hideParts(unparsed, line)
	if f.isScript || strings.HasPrefix(line, "#") {
		return
	}
	f.hide(unparsed, strings.Trim(line, "\"'`\\"), "")
	if words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t=:", r) }); len(words) > 1 {
		for i, word := range words[1:] {
			if isEnvSecret(words[i]) || strings.ContainsAny(word, digits) {
				f.hide(unparsed, strings.Trim(word, "\"'`,"), "")
			}
		}
	}
}

// readCommand finds the secrets in a shell command, where only assignments can hold them.
func (f *envFile) readCommand(line string) {
	if m := fishSet().FindStringSubmatch(line); m != nil {
		f.readLine(m[1] + "=" + m[2])
	}
	for _, text := range inCommand().FindAllString(line, -1) {
		f.readLine(text)
	}
}

// hide records each line of value as a secret. A value that could be ordinary text is hidden only where it appears as
// part of its assignment. If assignment is "", such a value is not hidden.
func (f *envFile) hide(name, value, assignment string) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		switch {
		case isHarmless(line):
		case !couldBeOrdinary(line) && (assignment == "" || line != value || !readsAsWords(name, line)):
			f.secrets = append(f.secrets, knownValue{name, line})
		case assignment != "" && line == value && len(line) >= minAssignedLength:
			if strings.Contains(assignment, line) && !f.alreadyHidden(assignment) {
				f.secrets = append(f.secrets, knownValue{name, strings.TrimSpace(assignment)})
			}
			f.secrets = append(f.secrets, knownValue{name, name + "=" + line}) // the form that the env command prints
		}
	}
}

// alreadyHidden reports whether the most recent secret is another reading of this assignment's value.
func (f *envFile) alreadyHidden(assignment string) bool {
	return len(f.secrets) > 0 && strings.HasPrefix(assignment, f.secrets[len(f.secrets)-1].name) &&
		strings.Contains(assignment, f.secrets[len(f.secrets)-1].value)
}

var (
	// userAndPassword matches the credentials in a URL, and in a DSN such as user:password@tcp(host).
	userAndPassword = texts.Pattern(`://([^\s:/]*):(\S+)@[\w\[$]|^([\w.-]+):([^\s/]\S*)@(?:tcp|unix)?[(/]`)
	portAndPath     = anchored(`(?:\d+|\$\{?\w+\}?)[/?]`)
	// pair matches a key and its value in a connection string, a URL query, a header or JSON.
	pair    = texts.Pattern(`([A-Za-z_][\w.-]*)(?:["']?[ \t]*=|["']:|:[ \t])[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|\{([^}"]*)\}|([^\s;{"']+))`)
	word    = texts.Pattern(`[A-Za-z0-9+_-]{16,}`)
	urlPath = texts.Pattern(`https?://[^\s/]+(/\S*)`)
	blob    = anchored(`[A-Za-z0-9+/_.-]+=*$`)
)

// hideParts records the secrets that are embedded in a value, even if the variable's name does not suggest a secret.
func (f *envFile) hideParts(name, value string) {
	for _, m := range userAndPassword().FindAllStringSubmatch(value, -1) {
		user, password := m[1]+m[3], m[2]+m[4]
		address, _, _ := strings.Cut(value[strings.LastIndex(value, m[0]):], "?")
		if !portAndPath().MatchString(password) {
			f.hidePassword(name, password, user+":"+password+"@", password == user || strings.HasSuffix(address, "/"+password))
		}
	}
	// An & ends a value in a URL query, but is part of the value in a connection string, so try both readings.
	for _, text := range distinct([]string{value, strings.NewReplacer("&", ";", "?", ";", ",", ";").Replace(value)}) {
		for _, m := range pair().FindAllStringSubmatch(text, -1) {
			if password := cmp.Or(m[2:]...); isEnvSecret(m[1]) && strings.Contains(value, password) {
				f.hidePassword(name, password, m[0], false)
			}
		}
	}
	for _, m := range urlPath().FindAllStringSubmatch(value, -1) {
		isWebhook := strings.Contains(strings.ToLower(name+m[0]), "hook")
		for _, part := range word().FindAllString(m[1], -1) {
			if (isWebhook || !isPublic(name)) && isURLToken(part, isWebhook) {
				f.hide(name, part, "")
			}
		}
	}
	if isPublic(name) {
		return
	} else if blob().MatchString(value) && isRandom(value) {
		f.hide(name, value, "")
		return
	}
	for _, part := range word().FindAllString(value, -1) {
		if isRandom(part) {
			f.hide(name, part, "")
		}
	}
}

// hidePassword records a password that is embedded in a value. If the password is also a user or database name, or
// could be ordinary text, it is hidden only together with the surrounding text in place.
func (f *envFile) hidePassword(name, password, place string, isAlsoName bool) {
	switch {
	case computed().MatchString(password), isHarmless(password):
	case isAlsoName, couldBeOrdinary(password), readsAsWords("PASSWORD", password):
		if len(password) >= minAssignedLength {
			f.secrets = append(f.secrets, knownValue{name, place})
		}
	default:
		decoded, _ := url.PathUnescape(password) // decoded is "" if the password is not valid percent-encoding
		for _, text := range []string{password, decoded, unescaped.Replace(password)} {
			f.hide(name, text, "")
		}
	}
}

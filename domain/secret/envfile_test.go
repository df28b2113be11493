package secret

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func testdata(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func corpus(t testing.TB) (file string, secrets []string) {
	text, arrow := testdata(t, "secrets.txt"), regexp.MustCompile(`(?m)^-> (.*)\n`)
	for _, m := range arrow.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, m[1])
	}
	return arrow.ReplaceAllString(text, ""), secrets
}

func ofEnvFile(text string) Redactor { return Redactor{}.With(InEnvFile(".env", []byte(text))...) }

func TestEachSecretOfAnEnvFileIsHiddenHoweverItIsSaved(t *testing.T) {
	file, secrets := corpus(t)
	crlf := strings.ReplaceAll(file, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(file)
	for form, saved := range map[string]string{
		"LF": file, "CRLF and a BOM": "\ufeff" + crlf, "CR": strings.ReplaceAll(file, "\n", "\r"), "UTF-16LE": little, "UTF-16BE": big,
		"no last line end": strings.TrimSpace(file), "trailing blanks": strings.ReplaceAll(file, "\n", " \t\n"), "after garbage": "\x01\xff'\"\n" + file,
	} {
		r := Redactor{}.With(ofEnvFile(saved).Entries()...)
		printed := strings.ReplaceAll(r.Text(saved), "\x00", "")
		for _, secret := range secrets {
			if strings.Contains(printed, secret) {
				t.Errorf("%s: the printed file shows %q", form, secret)
			}
			once, _ := json.Marshal(secret)
			twice, _ := json.Marshal(string(once))
			for _, text := range []string{secret, string(once), string(twice), inASCII(string(once))} {
				if got := inPieces(r, text+"\n"); !regexp.MustCompile(`^[\\"]*\[redacted:[\w.]+\][\\"]*\n$`).MatchString(got) {
					t.Errorf("%s: %s became %s", form, text, got)
				}
			}
		}
	}
}

func inPieces(r Redactor, text string) (got string) {
	stream := Stream{Redactor: r}
	for piece := range slices.Chunk([]byte(text), 3) {
		got += string(stream.Feed(piece))
	}
	return got + string(stream.Flush())
}

func TestOrdinaryOutputIsUnchanged(t *testing.T) {
	file, _ := corpus(t)
	settings := testdata(t, "settings.txt")
	if entries := InEnvFile(".env", []byte(settings)); len(entries) > 0 {
		t.Errorf("taken for secrets: %q", entries)
	}
	if entries := InEnvFile(".envrc", []byte("use flake\nlayout python3\nif has nix; then\n  dotenv_if_exists .env.local\nfi\n")); len(entries) > 0 {
		t.Errorf("commands taken for secrets: %q", entries)
	}
	r := ofEnvFile(file + "CART_PASSWORD=shopping\nDOOR_PIN=12345\nHIDE_TOKEN='rm -rf /srv/shop1'\n")
	for line := range strings.Lines(settings + testdata(t, "ordinary.txt")) {
		if got := r.Text(line); got != line {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestASecretThatCouldBeOrdinaryTextIsHiddenInItsAssignment(t *testing.T) {
	for _, line := range []string{"CART_PASSWORD=shopping", "DOOR_PIN = 4711", "A_PASS='x9$k'", "HIDE_TOKEN='rm -rf /srv/shop1'"} {
		if got := ofEnvFile(line).Text(line); !regexp.MustCompile(`^\[redacted:[\w.]+\]$`).MatchString(got) {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func TestAnAssignmentIsAlsoHiddenAsEnvPrintsIt(t *testing.T) {
	for _, file := range []string{`DB_PASSWORD="Sunflower"`, "export DB_PASSWORD = 'Sunflower' # local", "A=Sunflower\nDB_PASSWORD=${A}"} {
		if got := ofEnvFile(file).Text("DB_PASSWORD=Sunflower\nSunflower"); got != "[redacted:.env.DB_PASSWORD]\nSunflower" {
			t.Errorf("%q: got %q", file, got)
		}
	}
}

func TestAPersonsTextKeepsWhatOnlyNamesSomething(t *testing.T) {
	const file = "QUEUE=orders-queue-v2\nLLM=claude-sonnet-4-5\nJIRA_PROJECT_KEY=SHOP123\n" +
		"DB_PASSWORD=summer-shop-2024\nWIFI_KEY=Winter2025\nDB=postgres://app:autumn-shop-2023@db/shop\nUPLOADS=k3v7q2ma9x4w8z1p\n"
	r := Redactor{}.With(InEnvFileForPeople(".env", []byte(file))...)
	const goal = "SHOP123-45: let claude-sonnet-4-5 read orders-queue-v2"
	if got := r.KnownValues(goal); got != goal {
		t.Errorf("the goal became %q", got)
	}
	for _, value := range []string{"summer-shop-2024", "Winter2025", "autumn-shop-2023", "k3v7q2ma9x4w8z1p"} {
		if r.KnownValues(value) == value {
			t.Errorf("%s is not hidden", value)
		}
	}
	if entries := InEnvFileForPeople(".env.example", []byte(file)); len(entries) > 0 {
		t.Errorf("examples are taken for secrets: %q", entries)
	}
}

func TestIsEnvFile(t *testing.T) {
	for want, names := range map[bool]string{true: ".env .env.local .env-prod .env~ .envrc .envrc.local prod.env .flaskenv .dev.vars", false: "env .environment env.go .venv"} {
		for name := range strings.FieldsSeq(names) {
			if IsEnvFile(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func FuzzNoLineOfAnEnvFileCostsAnother(f *testing.F) {
	f.Add("A=\"open", "B='${A}${A}' # c")
	f.Add("A_KEY='", "\\")
	f.Fuzz(func(t *testing.T, before, after string) {
		const value = "Tr0ub4dor&3-horse!"
		if got := ofEnvFile("# a\n" + before + "\nDB_PASSWORD='" + value + "'\n" + after).Text(value); !strings.HasPrefix(got, "[redacted:") {
			t.Errorf("it shows %q", got)
		}
	})
}

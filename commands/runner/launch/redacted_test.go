package launch

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/domain/secret"
)

func TestASettingsFileLosesOnlyItsSecrets(t *testing.T) {
	known := secret.Redactor{}.With("DB_PASSWORD=withheld-value")
	token := "ghp_" + strings.Repeat("a1", 18)
	for line, want := range map[string]string{
		`export API_KEY=plain`:                       "true",
		`  export API_KEY="a b" # for work`:          "  true",
		`# MY_TOKEN='old$one';`:                      "# true",
		`set -gx API_KEY plain`:                      "true",
		`export GH=` + token:                         "true",
		"\ttoken = plain":                            "\ttrue",
		`alias db='login withheld-value'`:            `alias db='login [redacted:DB_PASSWORD]'`,
		`[url "https://me:plain@example.com/"]`:      `[url "https://example.com/"]`,
		"\textraHeader = AUTHORIZATION: basic plain": "",
	} {
		if got := withoutSecrets("first\n"+line+"\nlast\n", known); got != "first\n"+want+"\nlast\n" {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
	for _, line := range []string{
		`export PATH="$HOME/bin:$PATH"`, `export EDITOR=vi`, `export API_KEY=$(pass show key)`, "export API_KEY=\"first\nsecond\"",
		`a) export API_KEY=$other;;`, "\turl = ssh://git@example.com/shop", "\turl = https://example.com/@scope/shop", "\temail = me@example.com",
	} {
		if got := withoutSecrets(line, known); got != line {
			t.Errorf("%q became %q", line, got)
		}
	}
}

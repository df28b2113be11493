package launch

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/commands/runner/launch/proxy"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/domain/secret"
)

// These lists name the credentials that are hidden from a sandbox. In order, they are relative to a home folder,
// relative to the XDG config folder, relative to the XDG data folder, absolute, and absolute glob patterns.
const (
	credentialsAtHome = `.ssh .gnupg .password-store .pki .age .sops .1password .op
		.aws .azure .kube .minikube .docker .oci .boto .s3cfg .gsutil .aliyun .terraformrc .terraform.d/credentials.tfrc.json .vault-token .pulumi/credentials.json
		.fly .vercel .netlify .railway .wrangler .doppler .heroku .databrickscfg .snowflake .snowsql .dbt/profiles.yml .kaggle .sentryclirc
		.git-credentials .git-credential-cache .netrc .authinfo .authinfo.gpg .subversion/auth .hgrc
		.npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings-security.xml .ivy2/.credentials .sbt/.credentials
		.composer/auth.json .hex/hex.config .pub-cache/credentials.json .huggingface .cache/huggingface/token .cache/huggingface/stored_tokens
		.pgpass .my.cnf .mylogin.cnf .env .secrets .Xauthority .ICEauthority
		.mozilla .thunderbird .var/app snap/firefox snap/chromium snap/thunderbird
		.history .bash_history .zsh_history .zhistory .sh_history .ash_history .zsh_sessions .bash_sessions .python_history .node_repl_history .irb_history
		.psql_history .mysql_history .sqlite_history .rediscli_history .lesshst .viminfo
		Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages`
	credentialsInConfig = `gcloud gh hub glab-cli git/credentials github-copilot doctl hcloud scw heroku configstore netlify .wrangler rclone s3fs helm/registry
		helm/repositories.yaml containers/auth.json argocd sops age op 1Password Bitwarden keepassxc stripe pypoetry/auth.toml composer/auth.json NuGet
		google-chrome google-chrome-beta chromium BraveSoftware microsoft-edge vivaldi opera mozilla Slack discord Signal Code/User/globalStorage Cursor/User/globalStorage
		Google/Chrome Firefox`
	credentialsInData = `keyrings kwalletd python_keyring gem/credentials uv/credentials com.vercel.cli opencode/auth.json fish/fish_history atuin mcfly nushell/history.txt`
	credentialsOfRoot = `/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/krb5.keytab /etc/kubernetes /etc/wireguard
		/etc/NetworkManager/system-connections /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/letsencrypt`
	credentialPatterns = `/etc/ssh/ssh_host_*_key /tmp/krb5cc_*`

	// Each of these variables names a file or folder of credentials, or a list of such paths.
	credentialVariables = `GNUPGHOME PASSWORD_STORE_DIR KUBECONFIG DOCKER_CONFIG REGISTRY_AUTH_FILE AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE
		GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR GH_CONFIG_DIR NETRC PGPASSFILE HISTFILE XAUTHORITY SOPS_AGE_KEY_FILE NPM_CONFIG_USERCONFIG npm_config_userconfig`
	// These variables point to programs outside the sandbox, which cannot be reached. Removing the variables keeps
	// tools from waiting for those programs.
	outsideVariables = `SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS GIT_ASKPASS GPG_AGENT_INFO GPG_TTY DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY TMUX TMUX_PANE STY
		KRB5CCNAME XDG_RUNTIME_DIR NOTIFY_SOCKET`
)

// credentials lists the paths that hold the user's keys, logins and histories. Most of them do not exist.
func (p Policy) credentials(home string) (found []string) {
	add := func(folder, names string) {
		for name := range strings.FieldsSeq(names) {
			if filepath.IsAbs(folder) {
				found = append(found, filepath.Join(folder, name))
			}
		}
	}
	for _, home := range readableHomes(home) {
		add(home, credentialsAtHome)
		add(home+"/.config", credentialsInConfig)
		add(home+"/Library/Application Support", credentialsInConfig)
		add(home+"/.local/share", credentialsInData)
	}
	add(p.Getenv("XDG_CONFIG_HOME"), credentialsInConfig)
	add(p.Getenv("XDG_DATA_HOME"), credentialsInData)
	add(p.Getenv("CARGO_HOME"), "credentials credentials.toml")
	add("/", credentialsOfRoot)
	for pattern := range strings.FieldsSeq(credentialPatterns) {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		found = append(found, matches...)
	}
	for name := range strings.FieldsSeq(credentialVariables) {
		for _, path := range filepath.SplitList(p.Getenv(name)) {
			if filepath.IsAbs(path) && !strings.HasPrefix(path, "/dev/") {
				found = append(found, filepath.Clean(path))
			}
		}
	}
	return found
}

// Conceals reports whether a real path is one of the user's credentials, which every sandbox hides, or is hidden by the
// policy's own sandbox. It ignores letter case, as some file systems do.
func (p Policy) Conceals(path, home string) bool {
	hidden := p.credentials(home)
	if p.Sandbox != nil {
		hidden = slices.Concat(hidden, p.Sandbox.Absent, p.Sandbox.Hidden)
	}
	return slices.ContainsFunc(hidden, func(name string) bool {
		return filepath.IsAbs(name) && paths.Within(strings.ToLower(paths.Real(name)), strings.ToLower(path))
	})
}

// accountHome returns the home folder in the user database, or "/" if there is none. ssh and Java use that folder and
// ignore HOME.
func accountHome() string {
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		return account.HomeDir
	}
	return "/"
}

// readableHomes returns the home folders in which credentials have to be hidden: home, the account's home, and for root
// every folder in /home.
func readableHomes(home string) []string {
	homes := []string{home}
	if accountHome() != "/" {
		homes = append(homes, accountHome())
	}
	if os.Geteuid() == 0 {
		others, _ := filepath.Glob("/home/*")
		homes = append(homes, others...)
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// isWithheld reports whether a variable is kept from a sandbox by default, because it looks like a secret or points
// outside.
func isWithheld(name, value string) bool { return isSecretVariable(name, value) || leadsOutside(name) }

func isSecretVariable(name, value string) bool {
	_, holdsToken := secret.Redactor{}.Find(value)
	// GIT_CONFIG_KEY_n only looks like a secret's name, and git rejects its numbered settings if a key is missing.
	return secret.IsName(name) && !strings.HasPrefix(name, "GIT_CONFIG_") || holdsToken
}

// leadsOutside reports whether a variable names a proxy or program that a sandbox could not reach anyway.
func leadsOutside(name string) bool {
	return proxy.IsVariable(name) || slices.Contains(strings.Fields(outsideVariables), name)
}

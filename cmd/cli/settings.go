package cli

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/cmd/store"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/eventstore/seal"
)

// settings are the flags that say where Turnlog is and how it runs. All but --json can also be set by
// a TURNLOG_ environment variable.
type settings struct {
	data, witness, config string
	url, token, ca        string
	store                 store.Address
	location              string // identifies the shared store; see store.Address.Location
	name                  string
	labels                []string
	leaseTTL              time.Duration
	listen                service.Listen
	slots                 int
	logLevel              string
	json                  bool

	parsed bool // the command line is valid, so an error needs no usage line
}

const (
	variableAnnotation = "variable"
	anyFreePort        = "127.0.0.1:0"
	defaultSlots       = 8
)

// addSettings adds the flags that define declares to a group, and annotates each with the name of its
// environment variable.
func (g flagGroup) addSettings(to *pflag.FlagSet, define func(*pflag.FlagSet)) {
	g.add(to, func(flags *pflag.FlagSet) {
		define(flags)
		flags.VisitAll(func(f *pflag.Flag) {
			variable := "TURNLOG_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
			f.Annotations = map[string][]string{variableAnnotation: {variable}}
			f.Usage += " ($" + variable + ")"
		})
	})
}

func (s *settings) commonFlags(root *cobra.Command) {
	root.PersistentFlags().SortFlags = false
	root.PersistentFlags().BoolVar(&s.json, "json", false, "print JSON, for scripts")
	flagGroup{title: "Where the data and the service are", explainedBy: "serve"}.addSettings(root.PersistentFlags(), func(f *pflag.FlagSet) {
		f.StringVar(&s.data, "data", config.DataFolder(), "the `folder` that holds the log")
		f.StringVar(&s.config, "config", "", "the config `file`; by default ~/.config/turnlog/config.yaml, if it exists")
		f.StringVar(&s.url, "url", "", "for other commands: the `address` of a service on another machine")
		f.StringVar(&s.token, "token", "", "for other commands: the API `token`; by default admin.token in the data folder")
		f.StringVar(&s.ca, "tls-ca", "", "a PEM `file` with the certificate authority of the service at --url")
		f.StringVar(&s.store.URL, "store", "", "keep the log in the postgres:// or esdb:// store at this `URL`, and not in the data folder")
		f.StringVar(&s.store.Blobs, "blobs", "", "the `folder` for large output, which all nodes of an esdb:// store share")
		f.StringVar(&s.witness, "witness", "", "the `folder` with the key that signs the log, and its newest checkpoint; by default below ~/.local/state/turnlog")
	})
}

// serviceFlags adds the flags of the commands that can run a whole service.
func (s *settings) serviceFlags(cmd *cobra.Command, address string) {
	group := flagGroup{title: "How the service runs, if this command starts one", explainedBy: "serve"}
	group.addSettings(cmd.Flags(), func(f *pflag.FlagSet) {
		f.String("listen", address, "the `address` to serve on; port 0 picks a free one")
		f.StringVar(&s.listen.PublicURL, "public-url", "", "the `address` that links to the console start with; by default the one that it listens on")
		f.StringVar(&s.listen.Certificate, "tls-cert", "", "the PEM `file` of the TLS certificate")
		f.StringVar(&s.listen.Key, "tls-key", "", "the PEM `file` of the TLS key")
		f.BoolVar(&s.listen.PlainHTTP, "plain-http", false, "serve other machines without TLS, because a proxy in front provides it")
		s.runnerFlags(f)
		f.DurationVar(&s.leaseTTL, "lease-ttl", service.DefaultLeaseTTL, "how long a worker may be silent before its executions wait for a takeover")
	})
}

// runnerFlags declares the settings that a service and a worker both have.
func (s *settings) runnerFlags(f *pflag.FlagSet) {
	f.IntVar(&s.slots, "slots", defaultSlots, "the `number` of agents and checks that may run at once; 0 runs none")
	f.StringVar(&s.name, "name", "", "its `name` in the record, if it is one of several; by default it is made from the machine's name")
	f.StringSliceVar(&s.labels, "label", nil, "a `label` that specs can ask for with runs_on; may be repeated")
	f.StringVar(&s.logLevel, "log-level", "", "the `level` of its own messages: debug, info, warn or error")
}

// readVariables sets the flags that were not given from their environment variables, and makes paths
// absolute.
func (s *settings) readVariables(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		for _, variable := range f.Annotations[variableAnnotation] {
			if value := os.Getenv(variable); value != "" && !f.Changed && f.Value.Set(value) != nil {
				err = refusal("$%s is not a valid value for --%s", variable, f.Name)
			}
		}
	})
	s.listen.Address = anyFreePort
	if listen := cmd.Flags().Lookup("listen"); listen != nil {
		s.listen.Address = listen.Value.String()
	}
	for _, path := range []*string{&s.data, &s.witness, &s.listen.Certificate, &s.store.Blobs} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	if err == nil && (s.data == "" || s.slots < 0) {
		err = refusal("--data cannot be empty, and --slots cannot be below 0")
	}
	s.parsed = true
	return err
}

// parseStore validates --store. It is separate from readVariables because a hook must not fail over a
// store that it never opens.
func (s *settings) parseStore() (err error) {
	if s.location, err = s.store.Location(); err != nil {
		return refusal("%v", err)
	}
	return nil
}

// storeAddress returns the store that holds the data folder's log. A backup always has an embedded
// log, whatever --store says.
func (s *settings) storeAddress() store.Address {
	if s.folder().IsBackup() {
		return store.Address{}
	}
	return s.store
}

func (s *settings) folder() datadir.Folder { return datadir.Folder(s.data) }

// witnessFolder returns the witness of the data folder. By default its name is a hash of the folder's
// path and the store's location, so any log that is put there is checked against the same last
// checkpoint. Each node of a shared store has its own witness.
func (s *settings) witnessFolder() seal.Witness {
	switch {
	case s.witness != "":
		return seal.Witness(s.witness)
	case s.folder().IsBackup():
		return seal.Witness(s.data)
	}
	location := sha256.Sum256([]byte(cmp.Or(s.location, s.folder().Read(datadir.Store)) + workspace.Files{}.Real(s.data)))
	return seal.Witness(filepath.Join(config.Witnesses(), hex.EncodeToString(location[:8])))
}

// mayHaveLog reports whether there may be a log to read, or the witness of a lost one. Commands that
// only read ask this first, so that they do not create a data folder.
func (s *settings) mayHaveLog() bool {
	if s.url != "" || s.store.Shared() || !s.folder().IsEmpty() {
		return true
	}
	_, err := s.witnessFolder().Checkpoint()
	return err == nil
}

func (s *settings) noLog() error { return refusal("%s has no log; pass --data", s.data) }

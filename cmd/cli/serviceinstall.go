package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnlog/turnlog/cmd/autostart"
	"github.com/turnlog/turnlog/cmd/datadir"
	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/commands/runner"
	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/domain/texts"
)

func (a *app) serviceCommand() *cobra.Command {
	var named []string
	install := &cobra.Command{
		Use: "install", Short: "Install the service for this user, and start it",
		Long: "Install the service for this user, and start it. Work then goes on after you close the terminal.\n\n" +
			"The service gets the flags that you give here, and this shell's variables, such as PATH and your agent's API key. " +
			"Run the command again after you change those or the config, or upgrade Turnlog.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.installService(cmd.Context(), cmd.Flags(), named) },
	}
	a.serviceFlags(install, defaultAddress)
	install.Flags().StringSliceVar(&named, "env", nil, "also give the service the secret variable of this `name`; may be repeated")
	cmd := &cobra.Command{
		Use: "service", Short: "Keep the service running in the background, with systemd or launchd", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(install, &cobra.Command{
		Use: "uninstall", Short: "Stop and remove the service; the data folder stays", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.uninstallService(cmd.Context()) },
	}, &cobra.Command{
		Use: "start FILE", Short: "What the service manager runs", Args: cobra.ExactArgs(1), Hidden: true,
		RunE: func(_ *cobra.Command, args []string) error { return autostart.Start(args[0]) },
	})
	return cmd
}

// An installation is the result of `service install`.
type installation struct {
	Manager string `json:"manager"`
	Unit    string `json:"unit"`
	// Status is one of the constants below. URL is set if the service is running.
	Status string `json:"status"`
	URL    string `json:"url,omitempty"`
	Data   string `json:"data"`
	Logs   string `json:"logs"`
	// Variables names all that EnvironmentFile has. Secrets and LeftOut are those of autostart.Selection.
	EnvironmentFile string   `json:"environment_file"`
	Variables       []string `json:"variables"`
	Secrets         []string `json:"secrets"`
	LeftOut         []string `json:"left_out"`
	Notes           []string `json:"notes"`
}

const (
	serviceRunning  = "running"
	serviceStarting = "starting"
	serviceWaiting  = "waiting" // another process has the data folder
	serviceFailed   = "failed"
)

func (a *app) installService(ctx context.Context, flags *pflag.FlagSet, named []string) error {
	config, err := a.serviceConfig(service.ModeStandalone)
	if err != nil {
		return err
	} else if err := cmp.Or(config.CheckEnvironment(), a.folder().Check()); err != nil {
		return err
	}
	selected, err := a.serviceEnvironment(config, flags, named)
	if err != nil {
		return err
	}
	executable, err := installedExecutable()
	if err != nil {
		return err
	}
	manager := autostart.ManagerOf(runtime.GOOS)
	note, err := autostart.Install(ctx, manager, executable, selected.Environ)
	if err != nil {
		return err
	}
	result := installation{
		Manager: manager.Name(), Unit: manager.Unit(), Data: a.data, Logs: manager.Logs(), EnvironmentFile: autostart.EnvironmentFile(),
		Secrets: selected.Secrets, LeftOut: selected.LeftOut, Notes: slices.DeleteFunc([]string{note, selected.Note}, func(s string) bool { return s == "" }),
	}
	for _, entry := range selected.Environ {
		name, _, _ := strings.Cut(entry, "=")
		result.Variables = append(result.Variables, name)
	}
	inputs := append(config.File.Paths(), executable, result.Unit, result.EnvironmentFile)
	if result.Status, result.URL, err = a.ensureServing(ctx, manager, inputs); err != nil {
		return err
	}
	if err := a.print(result, func() { a.printInstallation(result) }); err != nil || result.Status != serviceFailed {
		return err
	}
	return exitCode(exitFailed)
}

// serviceEnvironment returns the variables of the service. The flags are among them, so that no command line shows a store's password.
func (a *app) serviceEnvironment(c service.Config, flags *pflag.FlagSet, named []string) (s autostart.Selection, err error) {
	if info, err := os.Stat(c.File.Path); err == nil && !info.Mode().IsRegular() {
		return s, refusal("--config: the service could not read %s again; save it to a file", c.File.Path)
	}
	if i := slices.IndexFunc(named, func(name string) bool { return os.Getenv(name) == "" }); i >= 0 {
		name, _, _ := strings.Cut(named[i], "=")
		return s, refusal("--env takes only the name of a variable that is set; export %s first", name)
	}
	needed := slices.Concat(named, c.File.Variables(), runner.LoginVariables(c.File.Agents))
	s = autostart.Select(os.Environ(), c.File.Secrets(os.Environ()), func(name string) bool { return slices.Contains(needed, name) && !isFlagVariable(flags, name) })
	flags.VisitAll(func(f *pflag.Flag) {
		value := f.Value.String()
		switch f.Name {
		case "url", "token", "tls-ca": // these are a client's
			return
		case "label":
			value = strings.Join(a.labels, ",")
		case "config", "tls-key":
			if value != "" && err == nil {
				value, err = filepath.Abs(value)
			}
		}
		if variable := f.Annotations[variableAnnotation]; len(variable) > 0 && value != "" && (value != f.DefValue || f.Name == "data") {
			s.Environ = append(s.Environ, variable[0]+"="+value)
		}
	})
	if a.store.Shared() {
		s.Secrets = append(s.Secrets, "TURNLOG_STORE")
	}
	return s, err
}

func isFlagVariable(flags *pflag.FlagSet, name string) bool {
	flag, isOurs := strings.CutPrefix(name, "TURNLOG_")
	return isOurs && flags.Lookup(strings.ReplaceAll(strings.ToLower(flag), "_", "-")) != nil
}

// installedExecutable prefers the path by which this program was called. A package manager keeps that link across upgrades.
func installedExecutable() (string, error) {
	executable, err := os.Executable()
	if called, lookErr := exec.LookPath(os.Args[0]); err == nil && lookErr == nil {
		calledInfo, _ := os.Stat(called)
		if info, _ := os.Stat(executable); os.SameFile(info, calledInfo) {
			return filepath.Abs(called)
		}
	}
	return executable, err
}

// ensureServing starts the installed service, and waits a while for it. A restart interrupts turns, so it leaves a service
// alone that has started since any of the files in inputs was changed.
func (a *app) ensureServing(ctx context.Context, manager autostart.Manager, inputs []string) (status, url string, _ error) {
	before, wasServing := a.liveServer()
	if wasServing && !before.InCommand && manager.Running(ctx) && !slices.ContainsFunc(inputs, a.folder().ChangedSinceStart) {
		return serviceRunning, before.URL, nil
	}
	if err := autostart.Restart(ctx, manager); err != nil {
		return "", "", err
	}
	const patience, timeToFail = 5 * time.Second, time.Second
	poll := time.NewTicker(100 * time.Millisecond)
	defer poll.Stop()
	for start := time.Now(); ; {
		now, isServing := a.liveServer()
		switch waited := time.Since(start); {
		case isServing && now.PID != before.PID && !now.InCommand:
			return serviceRunning, now.URL, nil
		case waited > timeToFail && !manager.Running(ctx):
			if isServing {
				return serviceWaiting, "", nil
			}
			return serviceFailed, "", nil
		case waited > patience:
			return serviceStarting, "", nil
		}
		select {
		case <-ctx.Done():
			return "", "", ctx.Err()
		case <-poll.C:
		}
	}
}

// liveServer returns the service that has the data folder, without taking its lock.
func (a *app) liveServer() (datadir.Server, bool) {
	server, published := a.folder().Server()
	return server, published && keeper.Birth(server.PID) != ""
}

func (a *app) printInstallation(r installation) {
	fmt.Fprintln(a.stdout, map[string]string{
		serviceRunning:  "The service is installed, and is running at " + r.URL + ".",
		serviceStarting: "The service is installed, and has not answered yet. `turnlog doctor` shows when it does.",
		serviceWaiting:  "The service is installed. Another turnlog has the data folder, and the service takes over when that ends.",
		serviceFailed:   "The service is installed, but it has exited. Its log says why.",
	}[r.Status])
	table := a.table()
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(table, "%s\t%s\n", label, texts.Printable(text))
		}
	}
	row(r.Manager, r.Unit)
	row("data", r.Data)
	row("log", r.Logs)
	row("variables", fmt.Sprintf("%d in %s; --json names them all", len(r.Variables), r.EnvironmentFile))
	row("secrets", cmp.Or(strings.Join(r.Secrets, ", "), "none"))
	if len(r.LeftOut) > 0 {
		row("left out", strings.Join(r.LeftOut, ", ")+"; add one with --env NAME")
	}
	_ = table.Flush()
	for _, note := range r.Notes {
		fmt.Fprintln(a.stdout, texts.Printable(note))
	}
}

func (a *app) uninstallService(ctx context.Context) error {
	manager := autostart.ManagerOf(runtime.GOOS)
	removed, err := autostart.Uninstall(ctx, manager)
	if err != nil {
		return err
	}
	return a.print(struct {
		Unit    string `json:"unit"`
		Removed bool   `json:"removed"`
	}{manager.Unit(), removed}, func() {
		if removed {
			fmt.Fprintln(a.stdout, "The service is stopped and removed, with its saved variables. The data folder stays, and `turnlog serve` goes on with unfinished work.")
		} else {
			fmt.Fprintln(a.stdout, "The service is not installed.")
		}
	})
}

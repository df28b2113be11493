package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/config"
	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/cmd/space"
	"github.com/turnlog/turnlog/commands/runner"
	"github.com/turnlog/turnlog/commands/runner/keeper"
	"github.com/turnlog/turnlog/commands/runner/launch"
	"github.com/turnlog/turnlog/commands/runner/paths"
	"github.com/turnlog/turnlog/commands/runner/workspace"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/projections/narrate"
)

// A finding is the result of one of doctor's tests.
type finding struct {
	Subject string `json:"subject"`
	Level   string `json:"level"`
	Detail  string `json:"detail"`
	// Remedy says how to fix the problem. It may have several lines, which are printed unchanged so
	// that the user can copy them.
	Remedy string `json:"cure,omitempty"`
}

const (
	levelOK      = "ok"
	levelNote    = "note"
	levelProblem = "problem"
)

// newFinding returns an ok finding with the detail if err is nil, and otherwise a finding of the given
// level with the error.
func newFinding(subject, detail string, level string, err error) finding {
	if err != nil {
		return finding{Subject: subject, Level: level, Detail: err.Error()}
	}
	return finding{Subject: subject, Level: levelOK, Detail: detail}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check that this machine and your agents are ready",
		Long: "Check that the config, the sandbox and your agents are ready, and say how to mend what is not. Also show what takes disk space.\n\n" +
			"It starts each installed agent CLI to try its login, but asks no model, and so costs nothing.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context()) },
	}
}

func (a *app) doctor(ctx context.Context) error {
	measured := make(chan space.Report, 1)
	go func() { measured <- a.measureSpace(ctx) }()
	file, configErr := config.Load(a.config)
	git, gitErr := exec.LookPath("git")
	findings := []finding{
		newFinding("config", cmp.Or(file.Path, "none, and none is needed"), levelProblem, configErr),
		a.examineFolder(), a.examineService(ctx), examineKeeper(ctx),
		newFinding("git", git, levelNote, gitErr),
	}
	if configErr == nil {
		c := service.Config{File: file, Witness: a.witnessFolder(), Store: a.store}
		unsandboxed := c.UnsandboxedPolicy(a.data)
		unsandboxed.Hiding.Folders = slices.DeleteFunc(unsandboxed.Hiding.Folders, func(path string) bool { return !paths.Exists(path) }) // hiding a folder would create it
		findings = slices.Concat(findings, []finding{examineHiding(c), examineSandbox(c.Sandboxes(a.data), unsandboxed)}, examineAgents(ctx, file, unsandboxed))
		findings = append(findings, examineSlack(ctx, file))
	}
	healthy := !slices.ContainsFunc(findings, func(f finding) bool { return f.Level == levelProblem })
	used := <-measured
	err := a.print(struct {
		OK       bool         `json:"ok"`
		Findings []finding    `json:"findings"`
		Space    space.Report `json:"space"`
	}{healthy, findings, used}, func() {
		table := a.table()
		for _, f := range findings {
			fmt.Fprintf(table, "%s\t%s\t%s\n", f.Level, f.Subject, oneLine(f.Detail, 2000))
		}
		_ = table.Flush()
		a.printSpace(used)
		for _, f := range findings {
			if f.Remedy != "" {
				fmt.Fprintf(a.stdout, "\nFor the %s: %s\n", f.Subject, texts.Printable(f.Remedy))
			}
		}
	})
	if err == nil && !healthy {
		return exitCode(exitFailed)
	}
	return err
}

func (a *app) examineFolder() finding {
	const subject = "data folder"
	free, err := workspace.FreeBytes(a.data)
	if errors.Is(err, fs.ErrNotExist) {
		return finding{Subject: subject, Level: levelOK, Detail: a.data + " is made on first use"}
	}
	if err == nil && free < service.FreeSpaceFloor {
		err = fmt.Errorf("%s has %d MiB free, and no turn starts below %d MiB", a.data, free>>20, service.FreeSpaceFloor>>20)
	}
	return newFinding(subject, fmt.Sprintf("%s, with %d MiB free", a.data, free>>20), levelProblem, errors.Join(err, a.folder().Check()))
}

func (a *app) examineService(ctx context.Context) finding {
	const subject = "service"
	server, isLive := a.liveServer()
	if a.url == "" && !isLive {
		return finding{Subject: subject, Level: levelNote, Detail: "none is running; `turnlog run` hosts its own, and `turnlog service install` starts one that lasts"}
	}
	s := &session{Client: a.newClient(server)}
	if a.url != "" {
		var err error
		if s, err = a.connectToURL(); err != nil {
			return newFinding(subject, "", levelProblem, err)
		}
	}
	s.Patience = 0
	health, err := s.Ready(ctx)
	if err == nil {
		_, err = s.Executions(ctx, url.Values{"limit": {"1"}})
	}
	return newFinding(subject, fmt.Sprintf("version %s is ready at %s, and accepts the token", health.Version, s.URL), levelProblem, err)
}

func examineKeeper(ctx context.Context) finding {
	const subject = "keeper"
	k, err := keeper.Start(keeper.Mark("doctor-"+rand.Text()), nil, keeper.Program{Launch: keeper.Launch{Path: "/bin/sh", Argv: []string{"sh", "-c", ":"}}})
	if err == nil {
		_, err = k.Wait(ctx)
		err = errors.Join(err, k.Close())
	}
	if err == nil && !keeper.AdoptsOrphans {
		return finding{Subject: subject, Level: levelNote, Detail: "on this system the sweep is best effort: a process that detaches itself as a daemon can outlive its turn"}
	}
	return newFinding(subject, "it starts, and no descendant of an agent can slip away from it", levelProblem, err)
}

func examineHiding(c service.Config) finding {
	exposure, cause := c.Exposure()
	f := finding{Subject: "hiding", Level: levelNote, Detail: narrate.Exposure(exposure)}
	if exposure == "" {
		f.Level = levelOK
	} else if cause != nil {
		f.Detail += ": " + cause.Error()
	}
	return f
}

// examineSandbox runs the same test of the sandbox that a runner does.
func examineSandbox(s runner.Sandboxes, unsandboxed launch.Policy) finding {
	const without = "agents run without one, and every command that is not plainly harmless asks: "
	f := finding{Subject: "sandbox", Level: levelNote}
	if s.Off {
		f.Detail = without + "the config says `hiding: off`"
		return f
	}
	// Doctor must not create folders, so use the nearest ancestor that exists. It is on the file
	// system that the real folder would be on.
	for !paths.Exists(s.Folder) {
		s.Folder = filepath.Dir(s.Folder)
	}
	failure := s.Prove(unsandboxed)
	if failure == nil {
		f.Level, f.Detail = levelOK, "it works ("+s.Engine()+"): a program in it reached no key, file, socket, server or process outside"
		return f
	}
	executable, _ := os.Executable() // on error, the user has to fill in the path
	f.Detail = without + failure.Error()
	f.Remedy = launch.SetupAdvice(failure, executable, s.UseSRT)
	if s.Required {
		f.Level, f.Detail = levelProblem, "the policy requires one, so no work can run: "+failure.Error()
	}
	return f
}

// examineAgents probes each agent. A built-in agent that is neither installed nor configured is only a
// note, since the user presumably does not use it.
func examineAgents(ctx context.Context, file config.File, unsandboxed launch.Policy) []finding {
	spool, err := os.MkdirTemp("", "turnlog-doctor")
	executable, executableErr := os.Executable()
	if err := errors.Join(err, executableErr); err != nil {
		return []finding{newFinding("agents", "", levelProblem, err)}
	}
	defer os.RemoveAll(spool)
	r := runner.New(runner.Config{Agents: file.Agents, Unsandboxed: unsandboxed, Secrets: file.Secrets(os.Environ()), Spool: spool, Executable: executable})
	findings := examineProviders(ctx, file)
	for _, name := range file.Agents.Names() {
		if file.Agents[name].MCP != "" {
			continue
		}
		p, err := r.Probe(ctx, name)
		level := levelProblem
		if _, configured := file.Agents[name]; !configured && p.Location == "" {
			level = levelNote
			err = fmt.Errorf("not installed: %w", err)
		}
		detail := strings.TrimSpace(p.Location+" "+p.Version) + "; gate: " + p.Permission
		if p.Login != "" {
			detail += "; login: " + p.Login
		}
		findings = append(findings, newFinding("agent "+name, detail, level, err))
	}
	return findings
}

// examineProviders asks each capability agent to describe itself. It starts no job.
func examineProviders(ctx context.Context, file config.File) (findings []finding) {
	secrets := file.Secrets(os.Environ())
	survey := service.NewSurvey(file)
	defer survey.Capabilities.Close()
	for _, p := range survey.Providers(ctx) {
		var offers []string
		for _, c := range p.Capabilities {
			offers = append(offers, c.ID+" ("+strings.Join(c.Operations, ", ")+")")
		}
		level, health := levelOK, "healthy"
		if !p.Healthy {
			level, health = levelNote, "not healthy, by its own word"
		}
		detail := file.Agents[p.Agent].MCP + " answers, and is " + health + "; capabilities: " + cmp.Or(strings.Join(offers, ", "), "none")
		if p.Error != "" {
			level, detail = levelProblem, p.Error
		}
		findings = append(findings, finding{Subject: "agent " + p.Agent, Level: level, Detail: secrets.Text(detail)})
	}
	return findings
}

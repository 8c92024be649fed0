package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/autostart"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/backoff"
)

// installTimeout is how long `install` waits for the daemon, and then for its followers.
const installTimeout = 15 * time.Second

type installOptions struct {
	record      ingest.Options
	noAutostart bool
	dryRun      bool
}

func (a *app) installCommand() *cobra.Command {
	var options installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Record this machine's agents from now on",
		Long: "Have the daemon record Claude Code and Codex by itself, and start it at login. This edits no agent's\n" +
			"settings, and can be run again. The choices, such as alerts, are kept in config.toml in TASKLOG_HOME.\n" +
			"With TASKLOG_URL, the daemon records into that log.",
		Example: `  tasklog install
  tasklog install --omit-content --dry-run
  TASKLOG_URL=nats://nats-1 TASKLOG_CREDS=~/me.creds tasklog install --label team=parser`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.install(cmd.Context(), options) },
	}
	cmd.Flags().BoolVar(&options.noAutostart, "no-autostart", false, "do not start the daemon at login")
	cmd.Flags().BoolVarP(&options.dryRun, "dry-run", "n", false, "only say what would be done")
	a.addRecordFlags(cmd, &options.record)
	return cmd
}

func (a *app) install(ctx context.Context, options installOptions) error {
	if err := a.configure(); err != nil {
		return err
	}
	if a.conn.Home == "" {
		return exitf(exitUsage, "set TASKLOG_HOME, which holds the settings")
	}
	// Making a poster checks the patterns, and needs no log.
	if _, err := ingest.NewPoster(nil, options.record); err != nil {
		return exitf(exitUsage, "%w", err)
	}
	plan, err := planSettings(a.conn.Home, options.record)
	if err != nil {
		return err
	}
	service, err := a.loginService()
	if err != nil {
		return err
	}
	var whyNoService string // It stays empty if the daemon starts at login.
	if options.noAutostart {
		whyNoService = "no, as asked"
	} else if err := service.Check(ctx); err != nil {
		whyNoService = fmt.Sprintf("no, because there is no service manager (%v)", err)
	}
	if options.dryRun {
		a.out.Printf("Nothing was changed. Without --dry-run, it would be like this:\n")
		a.printInstallation(plan, service, whyNoService, plannedFollowers(plan.settings))
		return nil
	}

	// A wrong address or password is better found now than in a log file.
	if !a.conn.Private() {
		if err := a.conn.Open(ctx); err != nil {
			return fmt.Errorf("nothing was installed: %w", err)
		}
	}
	if err := plan.save(); err != nil {
		return err
	}
	if err := a.conn.Home.Install(); err != nil {
		return err
	}
	var serviceErr error
	if whyNoService == "" {
		serviceErr = a.startAtLogin(ctx, service)
	} else if options.noAutostart {
		_, serviceErr = service.Unregister(ctx)
	}
	if serviceErr != nil {
		whyNoService = cmp.Or(whyNoService, "no, because that failed")
	}
	if _, err := a.conn.Home.Ensure(ctx); err != nil {
		return err
	}
	lines := a.awaitFollowers(ctx, plan.settings)
	a.out.Printf("tasklog is installed.\n")
	a.printInstallation(plan, service, whyNoService, lines)
	a.printNextSteps(plan.settings)
	return serviceErr
}

// loginService returns the daemon as this system's service manager would know it.
func (a *app) loginService() (*autostart.Service, error) {
	program, err := programPath()
	if err != nil {
		return nil, err
	}
	return autostart.New(autostart.Spec{
		Command:    []string{program, "serve", "--" + atLoginFlag},
		Home:       string(a.conn.Home),
		SearchPath: os.Getenv("PATH"),
	})
}

// programPath returns the absolute path of this program. It prefers the path by which the program was called,
// because a package manager keeps that link and moves the file behind it.
func programPath() (string, error) {
	file, err := os.Executable()
	if err != nil {
		return "", err
	}
	called, _ := exec.LookPath(os.Args[0]) // If either of these fails, the files are not the same.
	called, _ = filepath.Abs(called)
	calledInfo, _ := os.Stat(called)
	fileInfo, _ := os.Stat(file)
	if os.SameFile(calledInfo, fileInfo) {
		return called, nil
	}
	return file, nil
}

// startAtLogin registers the service, and has it take the place of a daemon that a command started.
func (a *app) startAtLogin(ctx context.Context, service *autostart.Service) error {
	home := a.conn.Home
	if endpoint, _ := home.Find(); endpoint != nil && endpoint.OnDemand {
		if _, err := home.Stop(ctx); err != nil {
			return err
		}
	}
	if err := service.Register(ctx); err != nil {
		return fmt.Errorf("register the daemon with %s: %w", service.Manager, err)
	}
	started := pollUntil(ctx, func() bool {
		running, _ := home.Running()
		return running
	})
	if !started {
		return fmt.Errorf("%s did not start the daemon from %s", service.Manager, service.Path)
	}
	return nil
}

// pollUntil reports whether a condition comes true within installTimeout.
func pollUntil(ctx context.Context, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	for !condition() {
		if backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

// awaitFollowers waits until each follower has found its sessions or failed, and returns a line for each.
func (a *app) awaitFollowers(ctx context.Context, settings config.File) []string {
	isStarting := func(report followerReport) bool { return report.Activity == followerStarting }
	var reports []followerReport
	pollUntil(ctx, func() bool {
		reports = a.followerReports(&settings)
		return !slices.ContainsFunc(reports, isStarting)
	})
	return describeFollowers(reports, "")
}

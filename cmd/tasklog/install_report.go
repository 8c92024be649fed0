package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/autostart"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/resident"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/notice"
	"github.com/tasklog-dev/tasklog/internal/shell"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// This file words what `install` has done, or would do.

// plannedFollowers returns a line for each follower that the settings ask for.
func plannedFollowers(settings config.File) []string {
	var lines []string
	for _, target := range resident.Targets(settings) {
		line := fmt.Sprintf("%s %s", target.Source, target.Name())
		if target.IsMissing() {
			line += ", once that exists"
		}
		lines = append(lines, line)
	}
	return lines
}

// printInstallation prints the choices that are in effect. whyNoService is "" if the daemon starts at login.
func (a *app) printInstallation(plan *settingsPlan, service *autostart.Service, whyNoService string, followers []string) {
	atLogin := fmt.Sprintf("started by %s, from %s", service.Manager, service.Path)
	if whyNoService != "" {
		atLogin = whyNoService + ".\nRecording resumes, and catches up, whenever a tasklog command starts the daemon."
	}
	log := "the private one, in " + string(plan.home)
	team, _ := plan.settings.TeamSettings(plan.home) // They come from a file or an environment that has been checked.
	if !team.Private() {
		log = team.Name() + ". Its address and credentials are in the settings"
	}
	a.out.Fields(
		terminal.Field{Name: "Following", Value: cmp.Or(strings.Join(followers, "\n"), "nothing")},
		terminal.Field{Name: "Log", Value: log},
		terminal.Field{Name: "At login", Value: atLogin},
		terminal.Field{Name: "Redaction", Value: describeRedaction(plan.settings.Redaction)},
		terminal.Field{Name: "Alerts", Value: describeAlerts(plan.settings.Alerts)},
		terminal.Field{Name: "Settings", Value: plan.describe()},
	)
}

func (a *app) printNextSteps(settings config.File) {
	program, _ := programPath() // loginService has checked it.
	a.out.Printf("\nNo agent's settings were changed. To let an agent ask for its own tasks, run its line:")
	for _, agent := range registry.Agents() {
		if agent.AddMCPServer != nil {
			a.out.Printf("  %s", shell.Quote(agent.AddMCPServer(mcpCommandLine(program, a.conn.Home, settings))))
		}
	}
	a.out.Printf("\n`tasklog ui` opens the page, `tasklog status` shows what is recording, and `tasklog uninstall` undoes this.")
}

func describeRedaction(redaction config.Redaction) string {
	var parts []string
	if !redaction.NoRedact {
		parts = append(parts, "well-known kinds of secret")
	}
	if len(redaction.Patterns) > 0 {
		parts = append(parts, textfmt.Count(len(redaction.Patterns), "pattern")+" of your own")
	}
	if redaction.OmitContent {
		parts = append(parts, "all prompts and results")
	}
	if parts == nil {
		return "none"
	}
	return english.OxfordWordSeries(parts, "and")
}

func describeAlerts(alerts config.Alerts) string {
	var ways, occasions []string
	if alerts.Desktop {
		ways = append(ways, "on the desktop")
	}
	if alerts.Command != "" {
		ways = append(ways, "to your command")
	}
	for _, occasion := range alerts.On {
		if occasion != notice.Ended || len(alerts.Statuses) == 0 {
			occasions = append(occasions, string(occasion))
			continue
		}
		for _, status := range alerts.Statuses {
			occasions = append(occasions, string(status))
		}
	}
	if ways == nil || occasions == nil {
		return "none; the settings can send them to the desktop or to a command"
	}
	return fmt.Sprintf("%s tasks, %s", english.OxfordWordSeries(occasions, "and"), strings.Join(ways, " and "))
}

// mcpCommandLine returns the command with which an agent starts `tasklog mcp`. An agent passes on little of its
// environment, so the command names a home that is not the default one, and the team's log. It names no secret.
func mcpCommandLine(program string, home daemon.Home, settings config.File) []string {
	var variables []string
	if userHome, _ := os.UserHomeDir(); home != daemon.DefaultHome(userHome) {
		variables = append(variables, "TASKLOG_HOME="+string(home))
	}
	command := []string{program, "mcp"}
	if len(settings.Team) > 0 {
		command = append(command, "--"+installedLogFlag)
	}
	if variables == nil {
		return command
	}
	return slices.Concat([]string{"env"}, variables, command)
}

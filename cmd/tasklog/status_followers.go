package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/resident"
	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// followerActivity says whether a follower is recording.
type followerActivity string

const (
	followerStarting followerActivity = "starting"
	// followerAbsent is for a folder that does not exist yet.
	followerAbsent     followerActivity = "no_folder"
	followerCatchingUp followerActivity = "catching_up"
	followerRecording  followerActivity = "recording"
	followerFailing    followerActivity = "failing"
)

// followerReport is one follower in `status --json`.
type followerReport struct {
	followers.State
	Activity followerActivity `json:"state"`
}

// recordingReport is the part of `status --json` that says what this machine records by itself.
type recordingReport struct {
	Installed bool             `json:"installed"`
	Followers []followerReport `json:"followers"`
}

// recording returns what this machine is recording, and warnings about what it should be and is not.
func (a *app) recording() (report recordingReport, warnings []string) {
	home := a.conn.Home
	report.Installed = home.Installed()
	settings, exists, err := config.Load(home)
	switch {
	case err != nil:
		warnings = append(warnings, fmt.Sprintf("nothing new is recorded until this is mended: %v", err))
	case report.Installed && !exists:
		warnings = append(warnings, config.Path(home)+" is gone, so nothing is followed; `tasklog install` writes it again")
	}
	if !report.Installed {
		report.Followers = a.followerReports(nil)
		return report, warnings
	}
	report.Followers = a.followerReports(&settings)
	problems := resident.Problems(home)
	// A follower's problem is part of its own report.
	for _, target := range resident.Targets(settings) {
		delete(problems, target.Job())
	}
	for _, job := range slices.Sorted(maps.Keys(problems)) {
		warnings = append(warnings, fmt.Sprintf("%s: %s", job, problems[job]))
	}
	return report, warnings
}

// followerReports returns the followers that are running and, unless settings is nil, those that the settings ask
// for and that are not.
func (a *app) followerReports(settings *config.File) []followerReport {
	reports := []followerReport{}
	if a.conn.Home == "" {
		return reports
	}
	running := followers.Running(string(a.conn.Home))
	for _, state := range running {
		reports = append(reports, followerReport{State: state, Activity: activityOf(state)})
	}
	if settings == nil {
		return reports
	}
	team, _ := settings.TeamSettings(a.conn.Home) // They were checked when they were loaded.
	problems := resident.Problems(a.conn.Home)
	for _, target := range resident.Targets(*settings) {
		wanted := followers.Target{Source: target.Source, Name: target.Name(), Log: team.Name()}
		if slices.ContainsFunc(running, func(state followers.State) bool { return covers(state.Target, wanted) }) {
			continue
		}
		report := followerReport{State: followers.State{Target: wanted, Problem: problems[target.Job()]}, Activity: followerStarting}
		if target.IsMissing() {
			report.Activity = followerAbsent
		} else if report.Problem != "" {
			report.Activity = followerFailing
		}
		reports = append(reports, report)
	}
	return reports
}

// covers reports whether a running follower is the one that the settings ask for. A running follower names its
// folder with links resolved, and gives the agent's home if the folder holds all of that home's sessions.
func covers(running, wanted followers.Target) bool {
	if resolved, err := filepath.EvalSymlinks(wanted.Name); err == nil && filepath.IsAbs(wanted.Name) {
		wanted.Name = resolved
	}
	byHome := wanted
	byHome.Name = filepath.Dir(wanted.Name)
	return running == wanted || running == byHome
}

func activityOf(state followers.State) followerActivity {
	switch {
	case state.Problem != "":
		return followerFailing
	case !state.Started:
		return followerStarting
	case state.Unread > 0:
		return followerCatchingUp
	default:
		return followerRecording
	}
}

// describeFollowers returns a line for each follower. It names the log of those that record into another than
// usualLog, unless that is "".
func describeFollowers(reports []followerReport, usualLog string) []string {
	var lines []string
	for _, report := range reports {
		line := fmt.Sprintf("%s %s", report.Source, report.Name)
		if usualLog != "" && report.Log != usualLog {
			line += " into " + report.Log
		}
		lines = append(lines, textfmt.Clean(line+": "+report.describe()))
	}
	return lines
}

func (r followerReport) describe() string {
	var parts []string
	switch r.Activity {
	case followerAbsent:
		return "waiting for that folder to exist"
	case followerStarting:
		return "starting"
	case followerFailing:
		parts = append(parts, "NOT RECORDING: "+r.Problem)
	case followerCatchingUp:
		parts = append(parts, fmt.Sprintf("catching up with %s, newest first", textfmt.Count(r.Unread, "session")))
	case followerRecording:
		if r.Source != tasklog.SourceOpencode {
			parts = append(parts, fmt.Sprintf("%s, %d live", textfmt.Count(r.Sessions, "session"), r.Live))
		}
	}
	if !r.LastEventAt.IsZero() {
		parts = append(parts, fmt.Sprintf("last event %s ago", textfmt.Duration(time.Since(r.LastEventAt).Truncate(time.Second))))
	} else if r.Activity == followerRecording {
		parts = append(parts, "no event yet")
	}
	return strings.Join(parts, "; ")
}

// describe gives a line for each follower, or says how to get one.
func (r recordingReport) describe(usualLog string) string {
	if len(r.Followers) > 0 {
		return strings.Join(describeFollowers(r.Followers, usualLog), "\n")
	}
	if r.Installed {
		return "nothing"
	}
	return "nothing; `tasklog install` records this machine's agents from now on"
}

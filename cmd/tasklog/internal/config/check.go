package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/internal/notice"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// Each check in this file finds the mistakes in values of the right kind. It returns the first, with its key.

func (f *File) checkRedaction() (key string, err error) {
	for _, pattern := range f.Redaction.Patterns {
		if _, err := regexp.Compile(pattern); err != nil {
			return "patterns", err
		}
	}
	// A label may have any name, so a setting in that table would otherwise pass for one.
	for _, name := range []string{"patterns", "omit_content", "no_redact"} {
		if _, misplaced := f.Labels[name]; misplaced {
			return name, fmt.Errorf("%s belongs under [redaction]", name)
		}
	}
	return "", nil
}

func (f *File) checkFollow() (key string, err error) {
	var agents []string
	for _, layout := range registry.Layouts() {
		agents = append(agents, layout.Name)
	}
	isRelative := func(path string) bool { return !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~/") }
	for _, agent := range slices.Sorted(maps.Keys(f.Follow)) {
		switch {
		case agent == OpencodeKey: // Its entries are servers, which only their follower can check.
		case !slices.Contains(agents, agent):
			return agent, fmt.Errorf("%q is not an agent; there are %s", agent, english.WordSeries(append(agents, OpencodeKey), "and"))
		case slices.ContainsFunc(f.Follow[agent], isRelative):
			return agent, errors.New("a folder must start with / or ~/")
		}
	}
	return "", nil
}

func (f *File) checkAlerts() (key string, err error) {
	for _, kind := range f.Alerts.On {
		if !slices.Contains(notice.Kinds(), kind) {
			return "on", fmt.Errorf("%q is not ended, waiting, stalled or spent", kind)
		}
		if kind == notice.Spent && f.Alerts.SpentOver == 0 {
			return "on", errors.New(`"spent" needs spent_over`)
		}
	}
	for _, status := range f.Alerts.Statuses {
		if !status.Finished() {
			return "statuses", fmt.Errorf("%q is not completed, failed, stopped or ended", status)
		}
	}
	return "", nil
}

var (
	startsWithAmount = regexp.MustCompile(`^[\d.]+[a-z]`)
	errNotAnAge      = errors.New(`give a length of time such as "15m", "12h" or "90d"`)
)

func (a Age) isValid() bool {
	// A date has a duration too, but would not move on with the clock.
	isLength := startsWithAmount.MatchString(string(a)) && a.Duration() > 0
	return a == "" || isLength
}

func (f *File) checkAges() (key string, err error) {
	switch {
	case !f.Alerts.StalledAfter.isValid():
		return "stalled_after", errNotAnAge
	case !f.Retention.OlderThan.isValid():
		return "older_than", errNotAnAge
	}
	return "", nil
}

func (f *File) checkTeam() (key string, err error) {
	for _, name := range slices.Sorted(maps.Keys(f.Team)) {
		if !slices.Contains(connect.LogVariables, name) {
			return name, fmt.Errorf("%q is not one of %s", name, strings.Join(connect.LogVariables, ", "))
		}
		if f.Team["TASKLOG_URL"] == "" {
			return name, errors.New("the team's log needs TASKLOG_URL")
		}
	}
	_, err = f.TeamSettings("/")
	return "TASKLOG_URL", err
}

// lineOf returns the number of the last line that sets a key, or 1.
func lineOf(text []byte, key string) int {
	setsKey := regexp.MustCompile(`(?m)^[^#\n]*\b` + regexp.QuoteMeta(key) + `["']?\s*=`)
	matches := setsKey.FindAllIndex(text, -1)
	if matches == nil {
		return 1
	}
	return 1 + bytes.Count(text[:matches[len(matches)-1][0]], []byte("\n"))
}

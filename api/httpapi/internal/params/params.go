// Package params declares the query and path parameters that routes share. The OpenAPI library reads embedded
// structs only if they are exported, which in package httpapi would make them part of its API.
package params

import (
	"cmp"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/when"
)

type (
	// Scope holds the parameters that select both tasks and runs.
	Scope struct {
		Source  []string `query:"source,explode" doc:"Any of these sources: a built-in one such as claude-code, or one that /v1/sources lists. A list refuses any other, and a watch waits for it."`
		Session string   `query:"session" doc:"Any id that a session's runs saw, or a prefix of it."`
		Label   []string `query:"label,explode" doc:"A run's label, as key=value. Repeat it to require several."`
		Folder  []string `query:"folder,explode" doc:"In or below this absolute path, or in a folder with this name. Repeat it to allow several."`
		Commit  string   `query:"commit" doc:"The hash of the git commit at which a run was recorded, or a prefix of it."`
		Branch  string   `query:"branch" doc:"The whole name of a git branch."`
		User    string   `query:"user" doc:"The account that a recorder says it ran under. Nothing checks that claim."`
		Since   string   `query:"since" doc:"Started since a time, a date, or a duration ago such as 2h or 7d."`
		Until   string   `query:"until" doc:"Started before a time, a date, or a duration ago."`
		Zone    string   `query:"tz" doc:"The time zone of dates, and of times without one, such as America/Los_Angeles. The default is UTC."`
	}

	// TaskSelection holds the parameters that select tasks.
	TaskSelection struct {
		All          bool     `query:"all" doc:"Add foreground tasks, ambient tasks and copies."`
		Status       []string `query:"status,explode" doc:"Any of pending, running, waiting, paused, completed, failed, stopped, ended."`
		Kind         []string `query:"kind,explode" doc:"Any of shell, agent, workflow, tool, other."`
		IDs          []string `query:"ids,explode" doc:"Whole task ids. The tasks they name are selected even if hidden."`
		Run          string   `query:"run" doc:"A run's id, or a prefix of it."`
		Parent       string   `query:"parent" doc:"The task_id of the launching task."`
		Text         string   `query:"text" doc:"Words, each of which must be in an id, the title, command, summary, error or workflow name, ignoring case."`
		Title        string   `query:"title" doc:"Exactly the key of a group of /v1/stats?by=title."`
		FailedAgents bool     `query:"failed_agents" doc:"Keep the workflows in which an agent has failed, whatever their own status."`
		Scope
	}

	// Paging holds the parameters that choose part of a list.
	Paging struct {
		Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
		Page  string `query:"page" doc:"The next of the page before, with the same filter and order."`
	}

	// PathID holds the part of a path that names one task, run or session.
	PathID struct {
		ID string `path:"id" doc:"An id, or a prefix that fits only one. For a task, also its task_id or an alias."`
	}
)

// RunFilter returns the filter that the parameters stand for.
func (in *Scope) RunFilter() (tasklog.RunFilter, error) {
	labels, err := parseLabels(in.Label)
	if err != nil {
		return tasklog.RunFilter{}, err
	}
	since, sinceErr := in.ParseTime("since", in.Since)
	until, untilErr := in.ParseTime("until", in.Until)
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return tasklog.RunFilter{}, err
	}
	return tasklog.RunFilter{
		Source:  SplitList[tasklog.Source](in.Source),
		Session: in.Session,
		Labels:  labels,
		Folder:  in.Folder,
		Commit:  in.Commit,
		Branch:  in.Branch,
		User:    in.User,
		Since:   since,
		Until:   until,
	}, nil
}

// Filter returns the filter that the parameters stand for.
func (in *TaskSelection) Filter() (tasklog.Filter, error) {
	scope, err := in.RunFilter()
	if err != nil {
		return tasklog.Filter{}, err
	}
	return tasklog.Filter{
		All:          in.All,
		Status:       SplitList[tasklog.Status](in.Status),
		Kind:         SplitList[tasklog.Kind](in.Kind),
		IDs:          SplitList[string](in.IDs),
		Run:          in.Run,
		Parent:       in.Parent,
		Text:         in.Text,
		Title:        in.Title,
		FailedAgents: in.FailedAgents,
		Source:       scope.Source,
		Session:      scope.Session,
		Labels:       scope.Labels,
		Folder:       scope.Folder,
		Commit:       scope.Commit,
		Branch:       scope.Branch,
		User:         scope.User,
		Since:        scope.Since,
		Until:        scope.Until,
	}, nil
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, protocol.ErrInvalid.Withf("label: %.60q is not key=value", pair)
		}
		if earlier, has := labels[key]; has && earlier != value {
			return nil, protocol.ErrInvalid.Withf("label: %.60q is given two values, and a run has only one for each key", key)
		}
		labels[key] = value
	}
	return labels, nil
}

// SplitList returns the items of a list parameter. The parameter may be repeated, and each of its values may
// hold several items with commas or spaces between them.
func SplitList[T ~string](values []string) []T {
	isSeparator := func(c rune) bool { return c == ',' || c == ' ' }
	var items []T
	for item := range strings.FieldsFuncSeq(strings.Join(values, ","), isSeparator) {
		items = append(items, T(item))
	}
	return items
}

// Location returns the time zone that the parameters name.
func (in *Scope) Location() (*time.Location, error) {
	location, err := time.LoadLocation(in.Zone)
	if err != nil {
		return nil, protocol.ErrInvalid.Withf("tz: %.60q is not a time zone such as Europe/Paris", in.Zone)
	}
	return location, nil
}

// ParseTime parses a time, a date or a duration ago, in the scope's time zone. An empty text gives the zero time.
// An error starts with the name of the parameter at fault.
func (in *Scope) ParseTime(name, text string) (time.Time, error) {
	location, err := in.Location()
	if err != nil || text == "" {
		return time.Time{}, err
	}
	parsed, err := when.Parse(text, time.Now().In(location))
	if err != nil {
		return time.Time{}, protocol.ErrInvalid.Withf("%s: %v", name, err)
	}
	return parsed, nil
}

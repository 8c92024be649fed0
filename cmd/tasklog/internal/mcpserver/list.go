package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/project"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
	"github.com/tasklog-dev/tasklog/internal/when"
)

const listDescription = "List this project's background tasks (shells, subagents, workflows) from every session, including " +
	"those started before /clear or a restart. Live tasks come first, then the newest. " +
	"The status ended means that a task is over and its outcome is unknown; waiting means that it needs a person."

const (
	defaultListed = 15
	maxListed     = 50
)

type listInput struct {
	Status      []tasklog.Status `json:"status,omitempty" jsonschema:"any of pending, running, waiting, paused, completed, failed, stopped, ended"`
	Kind        []tasklog.Kind   `json:"kind,omitempty" jsonschema:"any of shell, agent, workflow, tool, other"`
	Text        string           `json:"text,omitempty" jsonschema:"text in the title, command, summary or error"`
	Session     string           `json:"session,omitempty" jsonschema:"a session's id or its start"`
	Since       string           `json:"since,omitempty" jsonschema:"started since a date, a time, or a duration ago such as 2h or 7d"`
	Until       string           `json:"until,omitempty" jsonschema:"started before that"`
	Folder      string           `json:"folder,omitempty" jsonschema:"another project's path or name"`
	AllProjects bool             `json:"all_projects,omitempty" jsonschema:"every project, and tasks that have none"`
	Foreground  bool             `json:"foreground,omitempty" jsonschema:"include foreground and housekeeping tasks"`
	Limit       int              `json:"limit,omitempty" jsonschema:"default 15, at most 50"`
}

type taskList struct {
	// Folder is absent from a list of all projects.
	Folder string      `json:"folder,omitempty"`
	Total  int         `json:"total"`
	Tasks  []briefTask `json:"tasks"`
}

func (s *server) listTasks(ctx context.Context, client *api.Client, input listInput) (reply[taskList], error) {
	var answer reply[taskList]
	filter, err := s.filterFor(input)
	if err != nil {
		return answer, err
	}
	list, err := listLiveFirst(ctx, client, filter, clamp(input.Limit, defaultListed, maxListed))
	if err != nil {
		return answer, err
	}

	answer.Data.Total = list.Total
	if filter.Folder != nil {
		answer.Data.Folder = line(filter.Folder[0], maxText)
	}
	for i := range list.Tasks {
		view := brief(&list.Tasks[i])
		if !slices.Equal(filter.Folder, s.Project) {
			view.Project = textfmt.Project(list.Tasks[i].Folder)
		}
		answer.Data.Tasks = append(answer.Data.Tasks, view)
	}

	switch {
	case list.Total > len(list.Tasks):
		answer.notef("%d more match. Narrow the list with status, text, since or until.", list.Total-len(list.Tasks))
	case list.Total == 0 && list.Hidden > 0:
		answer.notef("No background task matches. Set foreground to see %s.", textfmt.Count(list.Hidden, "other task"))
	case list.Total == 0 && filter.Folder != nil:
		answer.notef("No task in this folder matches. Set all_projects to look everywhere.")
	}
	if list.Behind > 0 {
		answer.notef("The list is %s behind the log, so it may be out of date.", textfmt.Count(list.Behind, "event"))
	}
	return answer, nil
}

func (s *server) filterFor(input listInput) (filter tasklog.Filter, err error) {
	filter = tasklog.Filter{All: input.Foreground, Status: input.Status, Kind: input.Kind, Text: input.Text, Session: input.Session}
	namesFolder := input.Folder != "" && !project.IsCurrent(input.Folder)
	switch {
	case namesFolder && input.AllProjects:
		return filter, errors.New("give either folder or all_projects")
	case namesFolder:
		filter.Folder, err = project.Folders(input.Folder)
	case !input.AllProjects:
		filter.Folder = s.Project
	}
	var sinceErr, untilErr error
	filter.Since, sinceErr = parseTime("since", input.Since)
	filter.Until, untilErr = parseTime("until", input.Until)
	return filter, errors.Join(err, sinceErr, untilErr)
}

// parseTime returns the zero time for an empty text.
func parseTime(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	parsed, err := when.Parse(text, time.Now())
	if err != nil {
		return parsed, fmt.Errorf("%s: %w", name, err)
	}
	return parsed, nil
}

// listLiveFirst lists the live tasks before the others, so that newer tasks that are over do not push out a server
// that has run for days.
func listLiveFirst(ctx context.Context, client *api.Client, filter tasklog.Filter, limit int) (*api.TaskList, error) {
	list, err := client.List(ctx, filter, api.ListOptions{Limit: limit})
	if err != nil {
		return nil, err
	}
	if len(filter.Status) == 0 {
		filter.Status = tasklog.Statuses()
	}
	filter.Status = slices.DeleteFunc(slices.Clone(filter.Status), tasklog.Status.Finished)
	if len(filter.Status) == 0 {
		return list, nil
	}
	live, err := client.List(ctx, filter, api.ListOptions{Limit: limit})
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(list.Tasks, func(task tasklog.Task) bool {
		return slices.ContainsFunc(live.Tasks, func(listed tasklog.Task) bool { return listed.ID == task.ID })
	})
	tasks := slices.Concat(live.Tasks, others)
	list.Tasks = tasks[:min(len(tasks), limit)]
	list.Total = max(list.Total, len(tasks)) // A task may have started between the two lists.
	return list, nil
}

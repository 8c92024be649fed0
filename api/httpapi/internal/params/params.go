// Package params declares the query and path parameters that routes share. The OpenAPI library reads embedded
// structs only if they are exported, which in package httpapi would make them part of its API.
package params

import (
	"errors"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/when"
)

type (
	// Scope is the parameters that select both tasks and runs.
	Scope struct {
		Source  []string `query:"source,explode" doc:"Any of these values of a task's source, such as claude-code."`
		Session string   `query:"session" doc:"A session's id, or a prefix of it."`
		Label   []string `query:"label,explode" doc:"A run's label, as key=value. Repeat it to require several."`
		Since   string   `query:"since" doc:"Started since a time, a date, or a duration ago such as 2h or 7d."`
		Until   string   `query:"until" doc:"Started before a time, a date, or a duration ago."`
	}

	// Selection is the parameters that select tasks.
	Selection struct {
		All    bool     `query:"all" doc:"Add foreground tasks, ambient tasks and copies."`
		Status []string `query:"status,explode" doc:"Any of pending, running, waiting, paused, completed, failed, stopped, ended."`
		Kind   []string `query:"kind,explode" doc:"Any of shell, agent, workflow, tool, other."`
		IDs    []string `query:"ids,explode" doc:"Whole task ids. The tasks they name are selected even if hidden."`
		Run    string   `query:"run" doc:"A run's id, or a prefix of it."`
		Parent string   `query:"parent" doc:"The task_id of the launching task."`
		Text   string   `query:"text" doc:"Looked for in ids, title, command, summary, error and workflow name, ignoring case."`
		Scope
	}

	// Paging is the parameters that choose part of a list.
	Paging struct {
		Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
		Page  string `query:"page" doc:"The next of the page before, with the same filter and order."`
	}

	// Named is the parameter that names one thing.
	Named struct {
		ID string `path:"id" doc:"An id, or a prefix that fits only one. For a task, also its task_id or an alias."`
	}
)

// RunFilter returns the filter that the parameters stand for.
func (in *Scope) RunFilter() (tasklog.RunFilter, error) {
	f := tasklog.RunFilter{Source: Words[tasklog.Source](in.Source), Session: in.Session, Labels: map[string]string{}}
	for _, label := range in.Label {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return f, protocol.ErrInvalid.Withf("label: %.60q is not key=value", label)
		}
		f.Labels[key] = value
	}
	return f, errors.Join(ParseTime("since", in.Since, &f.Since), ParseTime("until", in.Until, &f.Until))
}

// Filter returns the filter that the parameters stand for.
func (in *Selection) Filter() (tasklog.Filter, error) {
	scope, err := in.RunFilter()
	return tasklog.Filter{
		All: in.All, Status: Words[tasklog.Status](in.Status), Kind: Words[tasklog.Kind](in.Kind), IDs: Words[string](in.IDs),
		Run: in.Run, Parent: in.Parent, Text: in.Text,
		Source: scope.Source, Session: scope.Session, Labels: scope.Labels, Since: scope.Since, Until: scope.Until,
	}, err
}

// Words reads a list that is given by repeating a parameter, with commas, or both.
func Words[T ~string](values []string) (list []T) {
	for word := range strings.FieldsFuncSeq(strings.Join(values, ","), func(c rune) bool { return c == ',' || c == ' ' }) {
		list = append(list, T(word))
	}
	return list
}

// ParseTime reads the parameter with a name into a time, unless it is empty.
func ParseTime(name, text string, into *time.Time) (err error) {
	if text == "" {
		return nil
	}
	if *into, err = when.Parse(text, time.Now().UTC()); err != nil {
		return protocol.ErrInvalid.Withf("%s: %v", name, err)
	}
	return nil
}

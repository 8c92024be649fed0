package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// This file makes the entries of the table of runs. An agent keeps one session in several files, each of which
// has a run, and a person thinks of those as one.

// sessionsPerCount keeps a request for counts within a server's payload limit.
const sessionsPerCount = 2000

// runEntry is the runs that one row stands for. It is never empty.
type runEntry []tasklog.Run

// isSessionPart reports whether a run shares its row with the other runs of its session.
func isSessionPart(run *tasklog.Run) bool { return run.OnDisk && run.SupersededBy == "" }

// runsOnDisk returns the runs that record a session from disk and pass a filter.
func runsOnDisk(ctx context.Context, client *api.Client, filter tasklog.RunFilter, session string) ([]tasklog.Run, error) {
	filter.Session = session
	list, err := client.Runs(ctx, filter, api.ListOptions{Limit: noLimit})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Runs, func(run tasklog.Run) bool { return run.Session != session || !isSessionPart(&run) }), nil
}

// groupRuns returns the entries of some runs, in the order of their first runs.
func groupRuns(runs []tasklog.Run) []runEntry {
	var entries []runEntry
	indexOfSession := map[string]int{}
	for _, run := range runs {
		if !isSessionPart(&run) {
			entries = append(entries, runEntry{run})
			continue
		}
		index, has := indexOfSession[run.Session]
		if !has {
			index = len(entries)
			indexOfSession[run.Session] = index
			entries = append(entries, nil)
		}
		entries[index] = append(entries[index], run)
	}
	return entries
}

// listEntries returns as many whole entries as the limit allows. first is the first page of runs.
func listEntries(ctx context.Context, client *api.Client, options runsOptions, first *api.RunList) ([]runEntry, error) {
	limit := options.list.Limit
	runs := first.Runs
	next := first.Next
	entries := groupRuns(runs)
	for next != "" && len(entries) < limit {
		page, err := client.Runs(ctx, options.filter, api.ListOptions{Limit: len(runs), Page: next})
		if err != nil {
			return nil, err
		}
		runs = append(runs, page.Runs...)
		next = page.Next
		entries = groupRuns(runs)
	}
	if limit != noLimit {
		entries = entries[:min(limit, len(entries))]
	}
	if next == "" {
		return entries, nil
	}
	// The pages that were not read may hold more runs of these sessions.
	for i, entry := range entries {
		if !isSessionPart(&entry[0]) {
			continue
		}
		whole, err := runsOnDisk(ctx, client, options.filter, entry[0].Session)
		if err != nil {
			return nil, err
		}
		if len(whole) > 0 { // Otherwise the session has just been pruned.
			entries[i] = whole
		}
	}
	return entries, nil
}

// summarizeEntries returns a run for each entry. Several runs may mention a task, so the service counts those.
func (a *app) summarizeEntries(ctx context.Context, entries []runEntry) ([]tasklog.Run, error) {
	var sessions []string
	for _, entry := range entries {
		if len(entry) > 1 {
			sessions = append(sessions, entry[0].Session)
		}
	}
	tasks := map[string]map[tasklog.Status]int{}
	for chunk := range slices.Chunk(sessions, sessionsPerCount) {
		counts, err := protocol.CountSessions.CallRetrying(ctx, a.conn.JS.Conn(), protocol.CountSessionsRequest{Sessions: chunk})
		if err != nil {
			return nil, err
		}
		maps.Copy(tasks, counts.Tasks)
	}
	rows := make([]tasklog.Run, len(entries))
	for i, entry := range entries {
		rows[i] = entry[0]
		if len(entry) > 1 {
			rows[i] = entry.summarize(tasks[entry[0].Session])
		}
	}
	return rows, nil
}

// summarize returns a run that stands for all of a session's, under the id of the one that says most about it.
func (e runEntry) summarize(tasks map[tasklog.Status]int) tasklog.Run {
	slices.SortStableFunc(e, func(a, b tasklog.Run) int { return cmp.Compare(rankInSession(&a), rankInSession(&b)) })
	whole := e[0]
	whole.Input = fmt.Sprintf("session of %d runs", len(e))
	whole.Tasks = tasks
	for _, run := range e[1:] {
		if run.Status != tasklog.RunClosed && whole.Status != tasklog.RunOpen {
			whole.Status = run.Status
		}
		isEarliest := whole.StartedAt.IsZero() || run.StartedAt.Before(whole.StartedAt)
		if isEarliest && !run.StartedAt.IsZero() {
			whole.StartedAt = run.StartedAt
		}
		whole.Folder = cmp.Or(whole.Folder, run.Folder)
		whole.User = cmp.Or(whole.User, run.User)
		whole.Branch = cmp.Or(whole.Branch, run.Branch)
		whole.Commit = cmp.Or(whole.Commit, run.Commit)
		whole.AgentVersion = cmp.Or(whole.AgentVersion, run.AgentVersion)
		whole.CostUSD = cmp.Or(whole.CostUSD, run.CostUSD)
		whole.Gaps += run.Gaps
		whole.Refused += run.Refused
		whole.Unreadable += run.Unreadable
		whole.NotUnderstood += run.NotUnderstood
	}
	return whole
}

// rankInSession puts a wrapped process that has ended first, and then the file that is named for the session.
func rankInSession(run *tasklog.Run) int {
	switch {
	case run.ExitCode != nil || run.Signal != "":
		return 0
	case strings.Contains(run.Input, run.Session+"."):
		return 1
	default:
		return 2
	}
}

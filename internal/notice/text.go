package notice

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/exec"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// These limits keep the text of a notice short.
const (
	maxTitle        = 100
	maxError        = 200
	maxSummary      = 400
	maxSummaryLines = 5
	maxFailedAgents = 3
	maxAgentLabel   = 40
	maxAgentError   = 100
)

// oldAfter is the age from which a notice gives its date.
const oldAfter = time.Hour

// subjectWording matches the words with which Claude Code introduces a task's title.
var subjectWording = regexp.MustCompile(`^` + subjects + `$`)

const subjects = `(?:Background [a-z ]+|Agent|Task|Monitor|Dynamic workflow|MCP task \S+)`

// outcomeWording matches the sentence in which Claude Code tells its model of an ending, once the title is taken
// out of it. The headline says all that.
var outcomeWording = regexp.MustCompile(`^` + subjects + ` (?:\([^)]*\) )?` +
	`(?:was stopped|finished|stream ended|completed|failed)(?: with exit code -?\d+| \(exit(?: code)? -?\d+\))?(?:\.?$|: )`)

// endingText returns a headline, the error, the first failed agents, part of the summary, and a command that
// shows more. Whatever the task wrote on lines of its own is quoted, so that it cannot be mistaken for
// another notice.
func (n *Notice) endingText(now time.Time) string {
	name := textfmt.Names([]tasklog.Task{n.Task})[0]
	lines := []string{n.headline(name, now)}
	excerpt := n.summaryExcerpt()
	if failure := oneLine(n.Error); failure != "" && !strings.Contains(oneLine(excerpt), failure) {
		lines = append(lines, "> "+textfmt.Head(textfmt.Clean(failure), maxError))
	}
	lines = append(lines, n.failedAgentLines()...)
	for line := range strings.Lines(excerpt) {
		lines = append(lines, "> "+textfmt.Clean(line))
	}

	if !registry.IsBuiltIn(n.Source) {
		name = textfmt.Short(n.ID) // other sessions may have a task of the same name
	}
	hasShellOutput := n.Kind == tasklog.KindShell && n.OutputFile != ""
	isTruncated := strings.HasSuffix(excerpt, "…") || len(n.Error) > maxError || n.Notice.FailedAgents > maxFailedAgents
	switch {
	case hasShellOutput && !n.summaryIsAnswer():
		lines = append(lines, "Output: tasklog logs "+name)
	case isTruncated:
		lines = append(lines, "The rest: tasklog show "+name)
	}
	return strings.Join(lines, "\n")
}

// failedAgentLines returns a quoted line for each of the first few agents of a workflow that failed.
func (n *Notice) failedAgentLines() []string {
	if n.Workflow == nil {
		return nil
	}
	var lines []string
	for _, agent := range n.Workflow.Agents {
		if agent.State != tasklog.AgentFailed || len(lines) == maxFailedAgents {
			continue
		}
		label := cmp.Or(textfmt.Clean(agent.Label), fmt.Sprintf("#%d", agent.Index))
		line := "> Agent " + textfmt.Head(label, maxAgentLabel) + " failed"
		if agent.Error != "" {
			line += ": " + textfmt.Head(textfmt.Clean(agent.Error), maxAgentError)
		}
		lines = append(lines, line)
	}
	return lines
}

// summaryIsAnswer reports whether `tasklog exec` ran an agent, so that the summary is the agent's final answer
// and not the last of the command's output.
func (n *Notice) summaryIsAnswer() bool { return n.Details[exec.SummaryDetail] != "" }

// summaryExcerpt returns the part of the summary that says most: the last lines of a command's output, or the
// start of an agent's report on one line. It leaves out what the title, the status or the error says.
func (n *Notice) summaryExcerpt() string {
	summary := textfmt.Plain(n.Summary)
	isCommandOutput := n.Source == tasklog.SourceExec && !n.summaryIsAnswer()
	if isCommandOutput {
		return textfmt.Tail(summary, maxSummaryLines, maxSummary)
	}
	summary = oneLine(summary)
	title := oneLine(cmp.Or(n.Title, n.Command))
	before, after, quotesTitle := strings.Cut(summary, ` "`+title+`"`)
	if quotesTitle && subjectWording.MatchString(before) {
		summary = before + after
	}
	summary = outcomeWording.ReplaceAllString(summary, "")
	failure := oneLine(n.Error)
	if summary == title || strings.HasPrefix(failure, summary) {
		return ""
	}
	if before, after, hasError := strings.Cut(summary, failure); hasError && len(failure) > maxError {
		// A short error is shown within the summary. A long one would be cut there, and has its own line.
		summary = oneLine(before + after)
	}
	return textfmt.Head(summary, maxSummary)
}

func oneLine(text string) string { return strings.Join(strings.Fields(textfmt.Plain(text)), " ") }

// headline returns a line such as "Task b1 failed with exit code 2 after 41s in parser: make test".
func (n *Notice) headline(name string, now time.Time) string {
	line := "Task " + name
	if n.Notice.Corrects != "" {
		line = fmt.Sprintf("Correction: task %s, given earlier as %s,", name, n.Notice.Corrects)
	}
	if n.Life > 1 {
		line += fmt.Sprintf(" (life %d)", n.Life)
	}
	line += " " + string(n.Status)
	if n.ExitCode != nil && n.Status == tasklog.StatusFailed {
		line += fmt.Sprintf(" with exit code %d", *n.ExitCode)
	}
	if n.EndCause != tasklog.EndReported {
		// The outcome starts with the status, which the line has already.
		line += strings.TrimPrefix(textfmt.Outcome(n.Status, n.EndCause), string(n.Status))
	} else if elapsed, known := n.Elapsed(n.EndedAt); known {
		line += " after " + textfmt.Duration(elapsed)
	}
	line += n.whereAndWhen(", on ", n.Notice.At, now)
	if failed := textfmt.FailedAgents(&n.Task); failed != "" {
		line += ", and " + failed
	}
	return line + n.titleSuffix()
}

// alertText returns the headline of an alert and, for a wait or a stall, what the task was doing.
func (n *Notice) alertText(budget int64, now time.Time) string {
	line := "Task " + textfmt.Names([]tasklog.Task{n.Task})[0]
	switch n.Notice.Kind {
	case Spent:
		line += " has spent " + textfmt.Count(n.Spent.Total(), "token") + n.whereAndWhen(", on ", n.Notice.At, now)
		return line + ", over the budget of " + humanize.Comma(budget) + n.titleSuffix()
	case Stalled:
		line += " has been silent"
		if !n.LastEventAt.IsZero() {
			line += " for " + textfmt.Duration(now.Sub(n.LastEventAt))
		}
		line += n.whereAndWhen(", since ", n.LastEventAt, now)
	default:
		line += " is waiting for a person" + n.whereAndWhen(", since ", n.Notice.At, now)
	}
	line += n.titleSuffix()
	if n.Activity != "" && n.Activity != n.Title {
		line += "\n> " + textfmt.Head(textfmt.Clean(n.Activity), maxError)
	}
	return line
}

// whereAndWhen returns the part of a headline that names the project and, after a preposition, a time that is old.
func (n *Notice) whereAndWhen(preposition string, at, now time.Time) string {
	var text string
	if project := textfmt.Project(n.Folder); project != "" {
		text = " in " + project
	}
	if !at.IsZero() && now.Sub(at) > oldAfter {
		text += preposition + at.Local().Format("2006-01-02 at 15:04 MST")
	}
	return text
}

// titleSuffix returns the end of a headline.
func (n *Notice) titleSuffix() string {
	title := cmp.Or(n.Title, n.Command)
	if title == "" {
		return ""
	}
	return ": " + textfmt.Head(textfmt.Clean(title), maxTitle)
}

package claude

import (
	"cmp"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file reads the ways in which a subagent ends other than by a plain answer or notification: a report
// that is handed back in a message, an API error, and an interruption.

const (
	// handedBackPhrase begins the text that stands in for a report which was handed back.
	handedBackPhrase = "This agent's report was delivered to you as a message"
	// apiErrorPhrase begins the answer of a subagent that was cut off, though its status is "completed".
	apiErrorPhrase = "Agent terminated early due to an API error"
)

var (
	// handBackPattern captures the report, which follows a line of Claude Code's own and is indented.
	handBackPattern = lazyRegexp(`(?s)\[Subagent hand-back\][^\n]*\n(.*?)(?:\n</agent-message>|$)`)
	// resumeAdvicePattern captures the subagent's id in the error of its call.
	resumeAdvicePattern = lazyRegexp(`use SendMessage with to: '([\w-]+)'`)
)

// handedBack returns the subagent that sent a message and the report in it, if the message's origin says that
// it is a hand-back. Otherwise the task is "".
func handedBack(origin wire.Object, text string) (task, report string) {
	if !origin.True("handback") {
		return "", ""
	}
	report = text
	if match := handBackPattern().FindStringSubmatch(text); match != nil {
		report = strings.ReplaceAll("\n"+match[1], "\n  ", "\n")
	}
	return cmp.Or(origin.Text("senderTaskId"), origin.Text("from")), strings.TrimSpace(report)
}

// readHandBack returns the update for a frame that was stored with a report.
func readHandBack(task string, frame wire.Object) source.Update {
	update := source.Update{Task: task, Report: frame.Text("report")}
	setType(&update, typeOfID(task))
	return update
}

// unlessHandedBack returns a subagent's answer, or "" if it only says that the report was handed back.
func unlessHandedBack(answer string) string {
	if strings.HasPrefix(answer, handedBackPhrase) {
		return ""
	}
	return answer
}

// apiErrorOf returns the text of a row that Claude Code wrote in place of the model's message, or "".
func apiErrorOf(row wire.Object) string {
	if !row.True("isApiErrorMessage") {
		return ""
	}
	return cmp.Or(plainText(row.Object("message"), "content"), row.Text("error"), "API error")
}

func firstParagraph(text string) string {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(text), "\n\n")
	return paragraph
}

// keepFailedCall keeps the error of a call that launches a subagent. It is kept even if no subagent is known
// to have run, because that may depend on another file, and a row's position in its run must not.
func (s *transcriptSelector) keepFailedCall(result toolResult) []source.Kept {
	var task string
	if s.SubagentOfCall != nil {
		task = s.SubagentOfCall(result.callID)
	}
	if match := resumeAdvicePattern().FindStringSubmatch(result.text); match != nil {
		task = cmp.Or(task, match[1])
	}
	wasStopped := result.row.Has("toolCallEnded") || result.row.Has("toolDenialKind") ||
		result.row.Text("toolUseResult") == "User rejected tool use" || strings.HasPrefix(result.text, "[Request interrupted")
	end := wire.Object{}.With("status", `"stopped"`)
	if !wasStopped {
		end = wire.Object{}.With("status", `"failed"`).With("error", wire.Quote(firstParagraph(result.text)))
	}
	cut := s.cutRow(result.row).With("message", cutResultMessage(result.row)).With("toolError", end.JSON())

	hasRun := result.row.Text("toolCallEnded") == "stopped_during_run" || strings.HasPrefix(result.text, apiErrorPhrase)
	if task != "" {
		s.assignLaunchSession(task, result.row, "")
	} else if hasRun {
		cut = markUnknown(cut)
	}
	return withCall([]source.Kept{{Task: task, Cut: cut}}, result)
}

// readFailedCall returns the start and the end of a foreground subagent whose call gave an error.
func readFailedCall(task string, row wire.Object) []source.Update {
	if task == "" { // The call was refused, and no subagent ran.
		return nil
	}
	start := source.Update{Task: task, Signal: source.Start, Call: firstBlock(row, "tool_result").Text("tool_use_id")}
	setType(&start, "local_agent")
	outcome := row.Object("toolError")
	end := source.Update{
		Task:         task,
		Signal:       source.Notify,
		Status:       finishedStatus(outcome.Text("status")),
		NativeStatus: outcome.Text("status"),
		Summary:      outcome.Text("error"),
		Error:        outcome.Text("error"),
	}
	if end.Status == tasklog.StatusStopped { // The stream gives the title.
		end.Summary = firstBlock(row.Object("call"), "tool_use").Object("input").Text("description")
	}
	return []source.Update{start, end}
}

// readSubagentAnswer returns both the start and the end of a subagent that ran in the foreground.
func readSubagentAnswer(task string, row, fields wire.Object) []source.Update {
	start := readReceipt(task, row, fields)
	start.Signal = source.Start
	start.Background = false
	end := source.Update{
		Task:         task,
		Signal:       source.Notify,
		Status:       tasklog.StatusCompleted,
		NativeStatus: "completed",
		Summary:      unlessHandedBack(fields.Text("content")),
		Usage: tasklog.Usage{
			Tokens:     fields.Count("totalTokens"),
			ToolUses:   fields.Count("totalToolUseCount"),
			DurationMS: fields.Count("totalDurationMs"),
		},
	}
	if strings.HasPrefix(end.Summary, apiErrorPhrase) {
		end.Error = firstParagraph(end.Summary)
		end.Summary = end.Error
	}
	if end.Error != "" || fields.Raw("success") == "false" {
		end.Status = tasklog.StatusFailed
	}
	return []source.Update{start, end}
}

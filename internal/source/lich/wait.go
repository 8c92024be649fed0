package lich

import (
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

var (
	// waitCommand matches `lich wait` in a shell command, and captures its arguments.
	waitCommand   = lazyRegexp(`(?:^|[\s/;&|(])(?:lich|"?\$\{?LICH_BIN\}?"?)\s+wait\b([^;&|\n]*)`)
	ticketPattern = lazyRegexp(`\b[0-9a-f]{8}\b`)
)

// ParseWaitCall reports whether a tool call asks lich for outcomes, through its MCP tool or its command.
// It also returns the ticket, if the call names one.
func ParseWaitCall(tool string, input wire.Object) (ticket string, isWait bool) {
	if strings.Contains(tool, "lich") && strings.HasSuffix(tool, "__wait_for_answer") {
		return input.Text("ticket"), true
	}
	if groups := waitCommand().FindStringSubmatch(input.Text("command")); groups != nil {
		return ticketPattern().FindString(groups[1]), true
	}
	return "", false
}

// reportedAs returns a phrase that reports a worker's status.
func reportedAs(status, pattern string) phrase {
	return phrase{kind: KindReported, status: status, pattern: lazyRegexp(pattern)}
}

var outcomePhrases = []phrase{
	reportedAs("answered", `^Answer from (?P<labels>LABEL) \(ticket (?P<ticket>\w+)\):`),
	reportedAs("pending", `^Still working: (?P<labels>LABEL(?:, LABEL)*)`),
	reportedAs("unanswered", `^The (?P<labels>LABEL) session finished its turn without answering`),
	reportedAs("unread", `^The (?P<labels>LABEL) session never picked the task up`),
	reportedAs("undelivered", `^The task never reached the (?P<labels>LABEL) session`),
	reportedAs("stopped", `^The (?P<labels>LABEL) session was closed before it answered`),
	reportedAs("expired", `^The (?P<labels>LABEL) session did not answer within the hour`),
}

// stillWorkingPhrases are tried only at the start of a result, so that a paragraph of a report is never
// mistaken for one.
var stillWorkingPhrases = []phrase{
	reportedAs("pending", `^(?:(?P<labels>LABEL)|(?P<bare>[^\n]+?)) is still working\.`),
}

// exitCodeLine is what a shell tool puts before the output of a command that failed.
var exitCodeLine = lazyRegexp(`^(?:Error: )?Exit code \d+\n`)

// ParseWaitResult reads the result of a call that [ParseWaitCall] recognized, given the ticket that it
// returned and whether the call failed.
func ParseWaitResult(text, ticket string, isError bool) []Message {
	text = strings.TrimSpace(exitCodeLine().ReplaceAllString(text, ""))
	if reply, err := wire.Parse([]byte(text)); err == nil && isJSONReply(reply) {
		return parseJSONReply(reply)
	}
	if messages, _ := matchPhrase(outcomePhrases, text); messages != nil {
		return matchParagraphs(outcomePhrases, text)
	}
	if messages, _ := matchPhrase(stillWorkingPhrases, text); messages != nil {
		return messages
	}
	// A wait for one ticket may return the worker's report with no phrase before it.
	hasNoResult := isError || text == "" || strings.HasPrefix(text, "Nothing to collect")
	if ticket != "" && !hasNoResult {
		return []Message{{Kind: KindReported, Status: "answered", Ticket: ticket, Report: text}}
	}
	return matchParagraphs(outcomePhrases, text)
}

// isJSONReply tells lich's own JSON from a report that happens to be JSON.
func isJSONReply(reply wire.Object) bool {
	return reply.Has("target") || reply.Has("results") || reply.Has("open")
}

// parseJSONReply reads a reply that is one result, or lists results and the workers that are still open.
func parseJSONReply(reply wire.Object) []Message {
	messages := appendJSONResult(nil, reply)
	for result := range reply.Objects("results") {
		messages = appendJSONResult(messages, result)
	}
	for _, label := range reply.Texts("open") {
		messages = append(messages, Message{Kind: KindReported, Status: "pending", Label: label})
	}
	return messages
}

func appendJSONResult(messages []Message, result wire.Object) []Message {
	if !result.Has("status") {
		return messages
	}
	return append(messages, Message{
		Kind:   KindReported,
		Status: result.Text("status"),
		Label:  result.Text("target"),
		Ticket: result.Text("ticket"),
		Report: result.Text("answer"),
	})
}

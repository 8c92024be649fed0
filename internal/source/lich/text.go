package lich

import (
	"cmp"
	"html"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// pattern compiles on first use. In it, LABEL stands for a label as Go quotes it.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(strings.ReplaceAll(text, "LABEL", `"(?:[^"\\\n]|\\.)*"`))
	})
}

func unquote(label string) string {
	if text, err := strconv.Unquote(label); err == nil {
		return text
	}
	return strings.Trim(label, `"`)
}

// marker is a phrase with which lich begins what it says of a worker.
type marker struct {
	kind, status string
	// phrase may have the groups labels, bare (one label without quotes), ticket, status, branch and checkout.
	phrase func() *regexp.Regexp
}

// match returns the news in a text that starts with a marker, one for each label, and the rest.
func match(markers []marker, text string) (news []Message, rest string) {
	for _, m := range markers {
		groups := m.phrase().FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		group := func(name string) string {
			for i, has := range m.phrase().SubexpNames() {
				if has == name && groups[i] != "" {
					return groups[i]
				}
			}
			return ""
		}
		n := Message{Kind: m.kind, Status: cmp.Or(m.status, group("status")), Ticket: group("ticket"), Branch: group("branch"), Checkout: group("checkout")}
		if group("labels") == "" {
			n.Label = group("bare")
			news = append(news, n)
		}
		for _, label := range quotedLabel().FindAllString(group("labels"), -1) {
			n.Label = unquote(label)
			news = append(news, n)
		}
		return news, text[len(groups[0]):]
	}
	return nil, text
}

var quotedLabel = pattern(`LABEL`)

// paragraphs reads a text in which a marker may start any paragraph. An answer runs up to the next.
func paragraphs(markers []marker, text string) (all []Message) {
	var report []string
	finish := func() {
		if len(all) > 0 && all[len(all)-1].Status == "answered" {
			all[len(all)-1].Report = strings.TrimSpace(strings.Join(report, "\n\n"))
		}
		report = nil
	}
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		news, rest := match(markers, paragraph)
		if news != nil {
			finish()
			all = append(all, news...)
		}
		report = append(report, rest)
	}
	finish()
	return all
}

func first(markers []marker, text string) (Message, bool) {
	if news, _ := match(markers, text); news != nil {
		return news[0], true
	}
	return Message{}, false
}

var contextLine = []marker{{Opened, "", pattern(`^The agent runs as the lich session (?P<labels>LABEL)` +
	`(?:, on branch (?P<branch>\S+) in (?P<checkout>.+?), not in|, in this same checkout, (?P<checkout>.+?), )?`)}}

// Context reads the line that follows the receipt of a call that lich took over.
func Context(text string) (Message, bool) { return first(contextLine, text) }

const errorStart = `^(?:<tool_use_error>|Error: )?`

var callErrors = []marker{
	{Opened, "", pattern(errorStart + `(?:PreToolUse:\w+ hook error: )?lich opened this task as the session (?P<labels>LABEL) \(ticket (?P<ticket>\w+)\)`)},
	{Inline, "", pattern(errorStart + `the task never reached (?P<labels>LABEL) \((?P<status>[\w-]+)\)`)},
	{Inline, "", pattern(errorStart + `lich answered "(?P<status>[^"]*)" about (?P<labels>LABEL)(?:, on branch (?P<branch>[^\s:]+))?`)},
	{Inline, "interrupted", pattern(errorStart + `interrupted; a lich session`)},
}

// CallError reads the error with which lich ended a call. One of them stands for a good start.
func CallError(text string) (Message, bool) { return first(callErrors, text) }

var signature = pattern(`\(lich session (LABEL)\)`)

// Answer reads the result of a call that a worker answered before the call returned.
func Answer(text string) (Message, bool) {
	cut := max(strings.LastIndex(text, "\n\n"), 0)
	groups := signature().FindStringSubmatch(text[cut:])
	if groups == nil {
		return Message{}, false
	}
	return Message{Kind: Inline, Status: "answered", Label: unquote(groups[1]), Report: text[:cut]}, true
}

var notes = []marker{
	{Announced, "", pattern(`^\[lich\] The task you sent (?P<labels>LABEL) has its result ready`)},
	{Announced, "", pattern(`^\[lich\] Results from \d+ tasks you sent are ready \((?P<labels>LABEL(?:, LABEL)*)`)},
	{Reported, "answered", pattern(`^\[lich\] Session (?P<labels>LABEL)(?: on branch (?P<branch>\S+))? finished the task you handed it \(ticket (?P<ticket>\w+)\)\. Its report:`)},
	{Reported, "waiting", pattern(`^\[lich\] Session (?P<labels>LABEL), the subagent you opened, is waiting on a permission prompt`)},
}

// Note reads a message at the asking agent's prompt, in any of the ways in which lich sends one.
func Note(text string) []Message {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	if inner, sent := strings.CutPrefix(text, "The lich plugin sent a message:\n"); sent {
		text = inner
	} else if strings.HasPrefix(text, "<task-notification>") {
		text = wire.Element(text, "result")
	}
	switch {
	case strings.HasPrefix(text, envelopeTag):
		return envelopes(text)
	case strings.HasPrefix(text, "[lich] ") && !strings.HasPrefix(text, "[lich] Message "):
		return paragraphs(notes, text)
	}
	return nil
}

const envelopeTag = "<lich-notification "

var attribute = pattern(`(\w+)="([^"]*)"`)

func envelopes(text string) (all []Message) {
	for block := range strings.SplitSeq(strings.TrimPrefix(text, envelopeTag), "</lich-notification>\n\n"+envelopeTag) {
		head, body, _ := strings.Cut(block, ">")
		attributes := map[string]string{}
		for _, groups := range attribute().FindAllStringSubmatch(head, -1) {
			attributes[groups[1]] = html.UnescapeString(groups[2])
		}
		if kind := attributes["kind"]; kind != "expired" && !strings.HasPrefix(kind, "worker-") {
			continue
		}
		status, _, _ := strings.Cut(body, "</status>")
		n := Message{Kind: Reported, Status: wire.Element(status+"</status>", "status"), Label: attributes["from"], Ticket: attributes["ticket"]}
		switch n.Status {
		case "answered":
			n.Report = wire.Element(body, "result")
		case "failed":
			n.Error = wire.Element(body, "error")
		case "stopped":
			n.By = wire.Element(body, "by")
		case "waiting":
			n.Request = wire.Element(body, "request")
		}
		all = append(all, n)
	}
	return all
}

var outcomes = []marker{
	{Reported, "answered", pattern(`^Answer from (?P<labels>LABEL) \(ticket (?P<ticket>\w+)\):`)},
	{Reported, "pending", pattern(`^Still working: (?P<labels>LABEL(?:, LABEL)*)`)},
	{Reported, "unanswered", pattern(`^The (?P<labels>LABEL) session finished its turn without answering`)},
	{Reported, "unread", pattern(`^The (?P<labels>LABEL) session never picked the task up`)},
	{Reported, "undelivered", pattern(`^The task never reached the (?P<labels>LABEL) session`)},
	{Reported, "stopped", pattern(`^The (?P<labels>LABEL) session was closed before it answered`)},
	{Reported, "expired", pattern(`^The (?P<labels>LABEL) session did not answer within the hour`)},
}

// stillWorking can only be a whole reply, so a paragraph of a report is never taken for it.
var stillWorking = []marker{{Reported, "pending", pattern(`^(?:(?P<labels>LABEL)|(?P<bare>[^\n]+?)) is still working\.`)}}

var waitCommand = pattern(`(?:^|[\s/;&|(])(?:lich|"?\$\{?LICH_BIN\}?"?)\s+wait\b([^;&|\n]*)`)

var ticketWord = pattern(`\b[0-9a-f]{8}\b`)

// Collects reports whether a tool call asks lich for outcomes, and the ticket if it names one.
func Collects(tool string, input wire.Object) (ticket string, collects bool) {
	if strings.Contains(tool, "lich") && strings.HasSuffix(tool, "__wait_for_answer") {
		return input.Text("ticket"), true
	}
	if groups := waitCommand().FindStringSubmatch(input.Text("command")); groups != nil {
		return ticketWord().FindString(groups[1]), true
	}
	return "", false
}

var exitLine = pattern(`^(?:Error: )?Exit code \d+\n`)

// Collected reads what such a call returned. An error is never taken for a bare report.
func Collected(text, ticket string, isError bool) []Message {
	text = strings.TrimSpace(exitLine().ReplaceAllString(text, ""))
	if reply, err := wire.Parse([]byte(text)); err == nil && (reply.Has("target") || reply.Has("results") || reply.Has("open")) {
		return collectedJSON(reply)
	}
	if news, _ := match(outcomes, text); news == nil {
		if news, _ = match(stillWorking, text); news != nil {
			return news
		}
		if ticket != "" && !isError && text != "" && !strings.HasPrefix(text, "Nothing to collect") {
			return []Message{{Kind: Reported, Status: "answered", Ticket: ticket, Report: text}}
		}
	}
	return paragraphs(outcomes, text)
}

func collectedJSON(reply wire.Object) (all []Message) {
	add := func(result wire.Object) {
		if result.Has("status") {
			all = append(all, Message{
				Kind: Reported, Status: result.Text("status"), Label: result.Text("target"),
				Ticket: result.Text("ticket"), Report: result.Text("answer"),
			})
		}
	}
	add(reply)
	for result := range reply.Objects("results") {
		add(result)
	}
	for _, label := range reply.Texts("open") {
		all = append(all, Message{Kind: Reported, Status: "pending", Label: label})
	}
	return all
}

package lich

import (
	"html"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

var notePhrases = []phrase{
	{
		kind:    KindAnnounced,
		pattern: lazyRegexp(`^\[lich\] The task you sent (?P<labels>LABEL) has its result ready`),
	},
	{
		kind:    KindAnnounced,
		pattern: lazyRegexp(`^\[lich\] Results from \d+ tasks you sent are ready \((?P<labels>LABEL(?:, LABEL)*)`),
	},
	{
		kind:   KindReported,
		status: "answered",
		pattern: lazyRegexp(`^\[lich\] Session (?P<labels>LABEL)(?: on branch (?P<branch>\S+))? ` +
			`finished the task you handed it \(ticket (?P<ticket>\w+)\)\. Its report:`),
	},
	{
		kind:    KindReported,
		status:  "waiting",
		pattern: lazyRegexp(`^\[lich\] Session (?P<labels>LABEL), the subagent you opened, is waiting on a permission prompt`),
	},
}

// ParseNote reads a text at the asking agent's prompt, in any of the forms in which lich sends one.
// It returns nil if the text says nothing about a worker.
func ParseNote(text string) []Message {
	text = unwrapNote(text)
	if strings.HasPrefix(text, envelopeStart) {
		return parseEnvelopes(text)
	}
	// A relayed message is in another session's words, which may quote any phrase.
	isRelayed := strings.HasPrefix(text, "[lich] Message ")
	if strings.HasPrefix(text, "[lich] ") && !isRelayed {
		return matchParagraphs(notePhrases, text)
	}
	return nil
}

// unwrapNote removes what the asking agent puts around a note when it delivers one.
func unwrapNote(text string) string {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	if note, found := strings.CutPrefix(text, "The lich plugin sent a message:\n"); found {
		return note
	}
	if strings.HasPrefix(text, "<task-notification>") {
		return wire.Element(text, "result")
	}
	return text
}

// An envelope is the XML-like form of a note. One text may hold several.
const (
	envelopeStart     = "<lich-notification "
	envelopeSeparator = "</lich-notification>\n\n" + envelopeStart
)

var attributePattern = lazyRegexp(`(\w+)="([^"]*)"`)

// parseEnvelopes returns a message for each envelope in text that is about a worker.
func parseEnvelopes(text string) []Message {
	var messages []Message
	for envelope := range strings.SplitSeq(strings.TrimPrefix(text, envelopeStart), envelopeSeparator) {
		tag, body, _ := strings.Cut(envelope, ">")
		attributes := map[string]string{}
		for _, groups := range attributePattern().FindAllStringSubmatch(tag, -1) {
			attributes[groups[1]] = html.UnescapeString(groups[2])
		}
		if kind := attributes["kind"]; kind == "expired" || strings.HasPrefix(kind, "worker-") {
			messages = append(messages, envelopeMessage(attributes, body))
		}
	}
	return messages
}

func envelopeMessage(attributes map[string]string, body string) Message {
	// The status ends at the first closing tag, because the report after it may quote another.
	throughStatus, _, _ := strings.Cut(body, "</status>")
	message := Message{
		Kind:   KindReported,
		Status: wire.Element(throughStatus+"</status>", "status"),
		Label:  attributes["from"],
		Ticket: attributes["ticket"],
	}
	switch message.Status {
	case "answered":
		message.Report = wire.Element(body, "result")
	case "failed":
		message.Error = wire.Element(body, "error")
	case "stopped":
		message.StoppedBy = wire.Element(body, "by")
	case "waiting":
		message.Request = wire.Element(body, "request")
	}
	return message
}

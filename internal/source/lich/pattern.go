package lich

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// lazyRegexp compiles a pattern on first use. In the pattern, LABEL stands for a label as Go quotes it.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(strings.ReplaceAll(pattern, "LABEL", `"(?:[^"\\\n]|\\.)*"`))
	})
}

var quotedLabel = lazyRegexp(`LABEL`)

// unquoteLabel undoes the quoting of a label. If its escapes are invalid, it only removes the quotes.
func unquoteLabel(quoted string) string {
	if label, err := strconv.Unquote(quoted); err == nil {
		return label
	}
	return strings.Trim(quoted, `"`)
}

// phrase is a sentence with which lich begins a message, and what that sentence means.
type phrase struct {
	// kind and status go into the Message. If status is empty, the pattern's group of that name gives it.
	kind, status string
	// pattern must be anchored at the start. Its named groups may be labels (any number, each quoted),
	// bare (one label without quotes), ticket, status, branch and checkout.
	pattern func() *regexp.Regexp
}

// matchPhrase finds the first of the phrases that text starts with. It returns one message for each
// worker that the phrase names, and the text after it. If none matches, it returns nil and all of text.
func matchPhrase(phrases []phrase, text string) (messages []Message, rest string) {
	for _, phrase := range phrases {
		if groups := phrase.pattern().FindStringSubmatch(text); groups != nil {
			return phrase.messages(groups), text[len(groups[0]):]
		}
	}
	return nil, text
}

// messages returns the messages for a match of the phrase. There is always at least one.
func (p phrase) messages(groups []string) []Message {
	message := Message{
		Kind:     p.kind,
		Status:   cmp.Or(p.status, p.group(groups, "status")),
		Ticket:   p.group(groups, "ticket"),
		Branch:   p.group(groups, "branch"),
		Checkout: p.group(groups, "checkout"),
	}
	labels := p.group(groups, "labels")
	if labels == "" {
		message.Label = p.group(groups, "bare")
		return []Message{message}
	}
	var messages []Message
	for _, quoted := range quotedLabel().FindAllString(labels, -1) {
		message.Label = unquoteLabel(quoted)
		messages = append(messages, message)
	}
	return messages
}

// group returns the text of a named group in a match, or "". Alternatives may use the same name.
func (p phrase) group(groups []string, name string) string {
	for i, groupName := range p.pattern().SubexpNames() {
		if groupName == name && groups[i] != "" {
			return groups[i]
		}
	}
	return ""
}

// matchOne is matchPhrase for phrases that name one worker.
func matchOne(phrases []phrase, text string) (Message, bool) {
	messages, _ := matchPhrase(phrases, text)
	if messages == nil {
		return Message{}, false
	}
	return messages[0], true
}

// matchParagraphs returns the messages in a text in which any paragraph may start with one of the
// phrases. The report of an answer is the text between its phrase and the next.
func matchParagraphs(phrases []phrase, text string) []Message {
	var all []Message
	var sincePhrase []string
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		messages, rest := matchPhrase(phrases, paragraph)
		if messages != nil {
			setLastReport(all, sincePhrase)
			sincePhrase = nil
			all = append(all, messages...)
		}
		sincePhrase = append(sincePhrase, rest)
	}
	setLastReport(all, sincePhrase)
	return all
}

// setLastReport makes paragraphs the report of the last message, if that is an answer.
func setLastReport(messages []Message, paragraphs []string) {
	if len(messages) == 0 {
		return
	}
	if last := &messages[len(messages)-1]; last.Status == "answered" {
		last.Report = strings.TrimSpace(strings.Join(paragraphs, "\n\n"))
	}
}

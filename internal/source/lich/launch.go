package lich

import "strings"

var hookContextPhrases = []phrase{{
	kind: KindOpened,
	pattern: lazyRegexp(`^The agent runs as the lich session (?P<labels>LABEL)` +
		`(?:, on branch (?P<branch>\S+) in (?P<checkout>.+?), not in|, in this same checkout, (?P<checkout>.+?), )?`),
}}

// ParseHookContext reads the line that lich's hook adds after the receipt of a call that lich took over.
// It reports false for any other text.
func ParseHookContext(text string) (Message, bool) { return matchOne(hookContextPhrases, text) }

// errorPrefix matches what the asking agent may put before the text of an error.
const errorPrefix = `^(?:<tool_use_error>|Error: )?`

var callErrorPhrases = []phrase{
	{
		kind: KindOpened,
		pattern: lazyRegexp(errorPrefix +
			`(?:PreToolUse:\w+ hook error: )?lich opened this task as the session (?P<labels>LABEL) \(ticket (?P<ticket>\w+)\)`),
	},
	{
		kind:    KindInline,
		pattern: lazyRegexp(errorPrefix + `the task never reached (?P<labels>LABEL) \((?P<status>[\w-]+)\)`),
	},
	{
		kind:    KindInline,
		pattern: lazyRegexp(errorPrefix + `lich answered "(?P<status>[^"]*)" about (?P<labels>LABEL)(?:, on branch (?P<branch>[^\s:]+))?`),
	},
	{
		kind:    KindInline,
		status:  "interrupted",
		pattern: lazyRegexp(errorPrefix + `interrupted; a lich session`),
	},
}

// ParseCallError reads the error with which lich ended a launching call. Such an error need not be a
// failure: lich may also deny the call because it has opened a worker for it.
// It reports false for any other text.
func ParseCallError(text string) (Message, bool) { return matchOne(callErrorPhrases, text) }

var answerSignature = lazyRegexp(`\(lich session (LABEL)\)`)

// ParseAnswer reads the result of a launching call that a worker answered before the call returned.
// Such a result has lich's signature in its last paragraph. It reports false for any other text.
func ParseAnswer(text string) (Message, bool) {
	lastParagraph := max(strings.LastIndex(text, "\n\n"), 0)
	groups := answerSignature().FindStringSubmatch(text[lastParagraph:])
	if groups == nil {
		return Message{}, false
	}
	return Message{Kind: KindInline, Status: "answered", Label: unquoteLabel(groups[1]), Report: text[:lastParagraph]}, true
}

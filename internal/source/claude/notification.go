package claude

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	notificationStart = "<task-notification>"
	notificationEnd   = "</task-notification>"
)

// notification is the XML-like text that informs the model of a task's end. Its summary and result quote
// the task's own text, which may look like any element, so each element is sought only where it belongs.
type notification string

var (
	notificationSeparator = lazyRegexp(notificationEnd + `\s*` + notificationStart)
	taskIDPattern         = lazyRegexp(`<task-id>([^<\s]+)</task-id>`)
	monitorEndPattern     = lazyRegexp(`^\[Monitor (?:expired|timed out|stopped)\b`)
	// stoppedSummaryPattern captures the description in the summary of a stopped task.
	stoppedSummaryPattern = lazyRegexp(`^(?:Task|Agent|Background command|Monitor event:) "(.*)"(?: was stopped(?:$| by )|$)`)
	xmlUnescaper          = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// splitNotifications returns the notifications in a text that starts with one.
func splitNotifications(text string) []notification {
	text = strings.TrimPrefix(text, notificationStart)
	if end := strings.LastIndex(text, notificationEnd); end >= 0 {
		text = text[:end]
	}
	var all []notification
	for _, body := range notificationSeparator().Split(text, -1) {
		all = append(all, notification(notificationStart+body+notificationEnd))
	}
	return all
}

// header returns the part before the summary, which has no text of the task's own.
func (n notification) header() string {
	header, _, _ := strings.Cut(string(n), "<summary>")
	return header
}

func (n notification) summary() string {
	beforeResult, _, _ := strings.Cut(string(n), "<result>")
	return xmlUnescaper.Replace(wire.Element(beforeResult, "summary"))
}

// status returns the agent's word for the outcome, or "" if it gives none.
func (n notification) status() string {
	status := wire.Element(n.header(), "status")
	// A Monitor that Claude Code ends gets no status. Only its last event says so.
	if status == "" && monitorEndPattern().MatchString(wire.Element(string(n), "event")) {
		return "killed"
	}
	return status
}

// tasks returns the ids that the notification names. Only a guess has more than one.
func (n notification) tasks() []string {
	var ids []string
	for _, match := range taskIDPattern().FindAllStringSubmatch(n.header(), -1) {
		ids = append(ids, match[1])
	}
	return ids
}

func (n notification) isGuess() bool {
	return slices.ContainsFunc(n.tasks(), isMarker) || isGuessSummary(n.status(), n.summary())
}

func (n notification) hasEvent() bool { return strings.Contains(string(n), "<event>") }

// isMonitorOutput reports whether the notification only passes on what a Monitor printed. Claude Code's own
// remarks on a Monitor are in brackets.
func (n notification) isMonitorOutput() bool {
	return n.hasEvent() && n.status() == "" && !strings.HasPrefix(wire.Element(string(n), "event"), "[Monitor ")
}

// withStatus returns the notification with a status element, if it has none. The outcome then does not
// depend on text that redaction may remove.
func (n notification) withStatus() notification {
	status := n.status()
	if status == "" || strings.Contains(n.header(), "<status>") {
		return n
	}
	return notification(strings.Replace(string(n), "<summary>", "<status>"+status+"</status>\n<summary>", 1))
}

// usage returns the figures that follow the result.
func (n notification) usage() tasklog.Usage {
	resultEnd := max(strings.LastIndex(string(n), "</result>"), 0)
	trailer := string(n[resultEnd:])
	return tasklog.Usage{
		Tokens:     cmp.Or(countElement(trailer, "subagent_tokens"), countElement(trailer, "total_tokens")),
		ToolUses:   countElement(trailer, "tool_uses"),
		DurationMS: countElement(trailer, "duration_ms"),
	}
}

// countElement returns the value of an element that is a count, or nil.
func countElement(text, name string) *int64 {
	const exactBits = 54 // With its sign, this is what a JSON number holds exactly.
	count, err := strconv.ParseInt(wire.Element(text, name), 10, exactBits)
	if err != nil || count < 0 {
		return nil
	}
	return &count
}

// read returns what the notification says about a task. The summary and the error are those that the
// stream gives for the same end, so that both recordings lead to the same view.
func (n notification) read(task string) source.Update {
	word := n.status()
	summary := n.summary()
	update := source.Update{
		Task:         task,
		Signal:       source.Notify,
		Call:         wire.Element(n.header(), "tool-use-id"),
		OutputFile:   xmlUnescaper.Replace(wire.Element(n.header(), "output-file")),
		Background:   true,
		Usage:        n.usage(),
		Status:       finishedStatus(word),
		NativeStatus: word,
		Summary:      summary,
		ExitCode:     exitCodeInSummary(summary),
	}
	setType(&update, typeOfID(task))
	if n.isGuess() {
		update.Guess = source.GuessAlways
	}
	if update.Status == tasklog.StatusFailed && update.Kind != tasklog.KindShell {
		_, update.Error, _ = strings.Cut(summary, `" failed: `)
	}
	if update.Kind == tasklog.KindAgent {
		report := unlessHandedBack(xmlUnescaper.Replace(wire.Element(string(n), "result")))
		update.Summary = cmp.Or(update.Error, report, summary)
	}
	if update.Status == tasklog.StatusStopped {
		if match := stoppedSummaryPattern().FindStringSubmatch(summary); match != nil {
			update.Summary = match[1]
		}
	}
	return update
}

package claude

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	notificationTag = "<task-notification>"
	notificationEnd = "</task-notification>"
)

// notification is the XML-like text that tells the model of a task's end.
type notification string

var (
	nextNotification = pattern(notificationEnd + `\s*` + notificationTag)
	taskIDElement    = pattern(`<task-id>([^<\s]+)</task-id>`)
	stoppedSummary   = pattern(`^(?:Task|Agent|Background command|Monitor event:) "(.*)"(?: was stopped(?:$| by )|$)`)
	unescaper        = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// notifications cuts a text that starts with a notification into the ones it holds.
func notifications(text string) (all []notification) {
	text, _ = strings.CutPrefix(text, notificationTag)
	if end := strings.LastIndex(text, notificationEnd); end >= 0 {
		text = text[:end]
	}
	for _, body := range nextNotification().Split(text, -1) {
		all = append(all, notification(notificationTag+body+notificationEnd))
	}
	return all
}

// head returns the part that comes before any text of the task's own.
func (n notification) head() string {
	head, _, _ := strings.Cut(string(n), "<summary>")
	return head
}

func (n notification) summary() string {
	before, _, _ := strings.Cut(string(n), "<result>")
	return unescaper.Replace(wire.Element(before, "summary"))
}

// status returns the agent's word for the outcome, or "" if the task goes on.
func (n notification) status() string {
	status := wire.Element(n.head(), "status")
	// A Monitor's deadline is told only as its last event.
	if status == "" && strings.HasPrefix(wire.Element(string(n), "event"), "[Monitor expired after ") {
		return "killed"
	}
	return status
}

func hash(parts ...string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(strings.Join(parts, "\x00")))
	return h.Sum64()
}

// isNew notes that something has been told, and reports whether this is the first time.
func (s *TranscriptSelector) isNew(sum uint64) bool {
	if slices.Contains(s.Notified, sum) {
		return false
	}
	s.Notified = appendRecent(s.Notified, sum)
	return true
}

// keepMessage takes a text that is queued for the model or given to it.
func (s *TranscriptSelector) keepMessage(row wire.Object, text string) (keep []source.Kept) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, notificationTag) || !strings.Contains(notification(text).head(), "<task-id>") {
		return s.keepNote(row, text)
	}
	for _, n := range notifications(text) {
		status := n.status()
		if status == "" || !s.isNew(hash(string(n))) {
			continue
		}
		if !strings.Contains(n.head(), "<status>") {
			n = notification(strings.Replace(string(n), "<summary>", "<status>"+status+"</status>\n<summary>", 1))
		}
		for _, id := range taskIDElement().FindAllStringSubmatch(n.head(), -1) {
			task := id[1]
			if isGuess(n.summary()) {
				s.isNew(hash("guess", task))
			}
			keep = append(keep, s.releaseUnclaimed(func(result wire.Object) bool { return result.Text("agentId") == task })...)
			s.settle(task, row, wire.Element(n.head(), "output-file"))
			keep = append(keep, source.Kept{Task: task, Cut: s.cut(row).With("content", wire.Quote(string(n)))})
		}
	}
	return keep
}

// read says what the notification tells of a task, in the words that the stream would use.
func (n notification) read(task string) source.Update {
	update := source.Update{
		Task: task, Signal: source.Notify, NativeStatus: n.status(), Summary: n.summary(),
		Call: wire.Element(n.head(), "tool-use-id"), OutputFile: unescaper.Replace(wire.Element(n.head(), "output-file")),
	}
	update.Status, update.ExitCode, update.Background = outcome(update.NativeStatus), exitCode(update.Summary), true
	setType(&update, typeOfID(task))
	if isGuess(update.Summary) {
		update.Guess = source.GuessAlways
	}
	if update.Kind != tasklog.KindShell {
		if _, reason, failed := strings.Cut(update.Summary, `" failed: `); failed && update.Status == tasklog.StatusFailed {
			update.Error = reason
		}
	}
	if update.Kind == tasklog.KindAgent {
		update.Summary = cmp.Or(update.Error, unescaper.Replace(wire.Element(string(n), "result")), update.Summary)
	}
	if described := stoppedSummary().FindStringSubmatch(n.summary()); described != nil && update.Status == tasklog.StatusStopped {
		update.Summary = described[1]
	}
	usage := string(n[max(strings.LastIndex(string(n), "</result>"), 0):])
	count := func(name string) *int64 {
		if number, err := strconv.ParseInt(wire.Element(usage, name), 10, 54); err == nil && number >= 0 {
			return &number
		}
		return nil
	}
	update.Usage = tasklog.Usage{Tokens: cmp.Or(count("subagent_tokens"), count("total_tokens")), ToolUses: count("tool_uses"), DurationMS: count("duration_ms")}
	return update
}

// typeOfID returns the type of task that an id's first letter and length stand for, or "".
func typeOfID(id string) string {
	switch {
	case len(id) == 17 && id[0] == 'a':
		return "local_agent"
	case len(id) != 9:
		return ""
	}
	return map[byte]string{'b': "local_bash", 'w': "local_workflow", 'k': "mcp_task"}[id[0]]
}

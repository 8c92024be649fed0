package eventlog

import (
	"fmt"
	"hash/fnv"
	"net/url"
	"strconv"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// A subject in the log is tasklog.<kind>.<shard>.<session>.<run>.<task>. In an event of the service, the
// last token is the event's type. These are the kinds.
const (
	appendToken  = "append"  // Recorders publish under this.
	framesToken  = "frames"  // The stream stores and republishes recorders' events under this.
	serviceToken = "service" // The service's events are published and stored under this.
)

const (
	// shards is how many values the shard token, a hash of the session, can have.
	shards = 16
	// emptyToken stands for an empty id, such as the task of an event about the whole run.
	emptyToken = "_"
)

// Escape makes an id one token of a subject. Letters, digits, '-' and '_' stay as they are, and any
// other byte becomes '%' and two hex digits. The empty id becomes "_", so the id "_" is escaped too.
func Escape(id string) string {
	switch id {
	case "":
		return emptyToken
	case emptyToken:
		return "%5F"
	}
	if !strings.ContainsFunc(id, needsEscape) {
		return id
	}
	var token []byte
	for _, c := range []byte(id) {
		if needsEscape(rune(c)) {
			token = fmt.Appendf(token, "%%%02X", c)
		} else {
			token = append(token, c)
		}
	}
	return string(token)
}

func needsEscape(c rune) bool {
	isLetter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	isDigit := '0' <= c && c <= '9'
	return !isLetter && !isDigit && c != '-' && c != '_'
}

// Unescape reverses [Escape].
func Unescape(token string) (string, error) {
	if token == emptyToken {
		return "", nil
	}
	return url.PathUnescape(token)
}

func shard(session string) string {
	hash := fnv.New32a()
	hash.Write([]byte(session))
	return strconv.Itoa(int(hash.Sum32() % shards))
}

func sessionPrefix(kind, session string) string {
	return "tasklog." + kind + "." + shard(session) + "." + Escape(session) + "."
}

// Run identifies a run.
type Run struct {
	Session string `json:"session"`
	ID      string `json:"run"`
}

// WholeLog stands for the run in the service's events about the log itself.
var WholeLog = Run{Session: "tasklog", ID: stored.WholeLogRun}

func (r Run) subject(kind, last string) string {
	return sessionPrefix(kind, r.Session) + Escape(r.ID) + "." + last
}

// ChainFilter matches the events in the run's chain.
func (r Run) ChainFilter() string { return r.subject(framesToken, "*") }

// AllFilter matches the run's chain and the service's events about it.
func (r Run) AllFilter() string { return r.subject("*", "*") }

// ServiceSubject is the subject of the service's events of one type about the run.
func (r Run) ServiceSubject(kind tasklog.EventType) string {
	return r.subject(serviceToken, string(kind))
}

// SessionFilter matches every event of a session.
func SessionFilter(session string) string { return sessionPrefix("*", session) + ">" }

// Erasures matches the erased events of all pruned runs.
var Erasures = ServiceFilter(tasklog.EventErased)

// ServiceFilter matches the service's events of one type.
func ServiceFilter(kind tasklog.EventType) string {
	return "tasklog." + serviceToken + ".*.*.*." + string(kind)
}

// ErasedFilter matches the erased events of a session's pruned runs.
func ErasedFilter(session string) string {
	return sessionPrefix(serviceToken, session) + "*." + string(tasklog.EventErased)
}

// TaskSubject is where a task's view is published after each change.
func TaskSubject(t *tasklog.Task) string {
	return "tasklog.tasks." + Escape(t.Session) + "." + Escape(t.TaskID) + "." + string(t.Status)
}

// publishSubject is where an event is sent to be stored.
func publishSubject(e *tasklog.Event) string {
	run := RunOf(e)
	if e.Type.FromService() {
		return run.ServiceSubject(e.Type)
	}
	return run.subject(appendToken, Escape(e.Task))
}

// ParseSubject returns the run of a stored message and, if the service wrote it, the type of its event.
// The run is zero for a message that belongs to none.
func ParseSubject(subject string) (Run, tasklog.EventType) {
	var e tasklog.Event
	fromService, err := parseSubject(subject, &e)
	if err != nil {
		return Run{}, ""
	}
	if fromService {
		e.Type = tasklog.EventType(subject[strings.LastIndexByte(subject, '.')+1:])
	}
	return RunOf(&e), e.Type
}

// parseSubject sets the session, run and task of e from the subject of a stored message, and reports whether
// the service wrote the message.
func parseSubject(subject string, e *tasklog.Event) (fromService bool, err error) {
	// The tokens go in an array, which saves an allocation for each message.
	var tokens [6]string
	count := 0
	for token := range strings.SplitSeq(subject, ".") {
		if count < len(tokens) {
			tokens[count] = token
		}
		count++
	}
	kind, shardToken := tokens[1], tokens[2]
	session, sessionOK := parseID(tokens[3])
	run, runOK := parseID(tokens[4])
	task, taskOK := parseID(tokens[5])

	wellFormed := count == len(tokens) && sessionOK && runOK && taskOK
	namesRun := session != "" && isRunID(run) && shardToken == shard(session)
	if !wellFormed || !namesRun {
		return false, fmt.Errorf("%q is not the subject of an event", subject)
	}
	e.Session = session
	e.Run = run
	if kind == serviceToken {
		return true, nil
	}
	e.Task = task
	return false, nil
}

// parseID unescapes a token. It reports false unless the token is spelled exactly as [Escape] spells it,
// because no filter would find the message again.
func parseID(token string) (id string, ok bool) {
	id, err := Unescape(token)
	return id, err == nil && Escape(id) == token
}

// isRunID reports whether id is 16 lower-case hex digits.
func isRunID(id string) bool {
	return len(id) == 16 && strings.Trim(id, "0123456789abcdef") == ""
}

// RunOf returns the run that an event belongs to.
func RunOf(e *tasklog.Event) Run { return Run{Session: e.Session, ID: e.Run} }

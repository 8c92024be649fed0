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

// The second token of a subject in the log.
const (
	appendToken  = "append"  // where recorders publish
	framesToken  = "frames"  // where the stream stores and republishes that
	serviceToken = "service" // where the service publishes, and the stream stores it
)

const (
	shards = 16
	// wholeRun stands for the task in an event of the whole run.
	wholeRun = "_"
)

// Escape makes an id one token of a subject. Letters, digits, '-' and '_' stay as they are, and any
// other byte becomes '%' and two hex digits. A lone '_' is escaped, and stands for the empty id.
func Escape(id string) string {
	switch id {
	case "":
		return wholeRun
	case wholeRun:
		return "%5F"
	}
	plain := func(c rune) bool {
		return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_'
	}
	if !strings.ContainsFunc(id, func(c rune) bool { return !plain(c) }) {
		return id
	}
	var token []byte
	for _, c := range []byte(id) {
		if plain(rune(c)) {
			token = append(token, c)
		} else {
			token = fmt.Appendf(token, "%%%02X", c)
		}
	}
	return string(token)
}

// Unescape reverses [Escape].
func Unescape(token string) (string, error) {
	if token == wholeRun {
		return "", nil
	}
	return url.PathUnescape(token)
}

func shard(session string) string {
	hash := fnv.New32a()
	hash.Write([]byte(session))
	return strconv.Itoa(int(hash.Sum32() % shards))
}

func sessionPrefix(token, session string) string {
	return "tasklog." + token + "." + shard(session) + "." + Escape(session) + "."
}

// Run names a run.
type Run struct {
	Session string `json:"session"`
	ID      string `json:"run"`
}

// WholeLog stands for the run in the service's events about the log itself.
var WholeLog = Run{Session: "tasklog", ID: stored.WholeLogRun}

func (r Run) subject(token, last string) string {
	return sessionPrefix(token, r.Session) + Escape(r.ID) + "." + last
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

// Erasures matches the records of all pruned runs.
var Erasures = ServiceFilter(tasklog.EventErased)

// ServiceFilter matches the service's events of one type.
func ServiceFilter(kind tasklog.EventType) string {
	return "tasklog." + serviceToken + ".*.*.*." + string(kind)
}

// ErasedFilter matches the records of a session's pruned runs.
func ErasedFilter(session string) string {
	return sessionPrefix(serviceToken, session) + "*." + string(tasklog.EventErased)
}

// TaskSubject is where a task's view is published after each change.
func TaskSubject(t *tasklog.Task) string {
	return "tasklog.tasks." + Escape(t.Session) + "." + Escape(t.TaskID) + "." + string(t.Status)
}

// publishSubject is where an event is sent to be stored.
func publishSubject(e *tasklog.Event) string {
	run := Run{e.Session, e.Run}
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
	return Run{e.Session, e.Run}, e.Type
}

// parseSubject fills in the ids of a stored event, and reports whether the service wrote it.
// An id that is not spelled as Escape spells it is refused, because no filter would find it again.
func parseSubject(subject string, e *tasklog.Event) (fromService bool, err error) {
	var tokens [6]string
	count := 0
	for token := range strings.SplitSeq(subject, ".") {
		if count < len(tokens) {
			tokens[count] = token
		}
		count++
	}
	ids := [...]*string{&e.Session, &e.Run, &e.Task}
	valid := count == len(tokens)
	for i := 0; valid && i < len(ids); i++ {
		*ids[i], err = Unescape(tokens[3+i])
		valid = err == nil && Escape(*ids[i]) == tokens[3+i]
	}
	if !valid || e.Session == "" || !isRunID(e.Run) || tokens[2] != shard(e.Session) {
		return false, fmt.Errorf("%q is not the subject of an event", subject)
	}
	if fromService = tokens[1] == serviceToken; fromService {
		e.Task = ""
	}
	return fromService, nil
}

func isRunID(id string) bool {
	return len(id) == 16 && strings.Trim(id, "0123456789abcdef") == ""
}

// RunOf returns the run that an event belongs to.
func RunOf(e *tasklog.Event) Run { return Run{Session: e.Session, ID: e.Run} }

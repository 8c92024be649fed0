package fold_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

const session = "s"

// start is the time of a world's first event. Each later one is a second after the one before.
var start = time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)

// world makes the log of one session, without a server, from lines in the notation of package
// agenttest and these besides:
//
//	process NAME [live]   what follows comes from another process of the session
//	close                 the process ends
//	tick, lost, found     the service says so of its run, as of the latest event or ordinal=N
type world struct {
	events    []*tasklog.Event
	processes map[string]*process
	current   *process
	positions map[string]*eventlog.Position
}

type process struct {
	agenttest.Agent
	*record.Decoder
}

func newWorld() *world {
	w := &world{processes: map[string]*process{}, positions: map[string]*eventlog.Position{}}
	w.do("process first")
	return w
}

func (w *world) do(script string) {
	for line := range strings.Lines(script) {
		var err error
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
		case "process":
			name, mode, _ := strings.Cut(rest, " ")
			if w.processes[name] == nil {
				options := record.Options{Live: func() bool { return mode == "live" }}
				w.processes[name] = &process{agenttest.Agent{Session: session, Process: name}, record.NewDecoder(w, options)}
			}
			w.current = w.processes[name]
		case "close":
			err = w.current.End(&stored.Closed{})
		case "tick", "lost", "found":
			w.judge(verb, rest)
		default:
			err = w.current.ReadAll(strings.NewReader(w.current.Frames(line)))
		}
		if err != nil {
			panic(err)
		}
	}
}

func (w *world) judge(verb, rest string) {
	kinds := map[string]tasklog.EventType{"tick": tasklog.EventTick, "lost": tasklog.EventRunLost, "found": tasklog.EventRunFound}
	for _, recording := range w.current.Tally.Recordings {
		e := eventlog.NewEvent(recording.Run, kinds[verb], []byte("{}"))
		if _, err := fmt.Sscanf(rest, "ordinal=%d", &e.Ordinal); err != nil {
			e.Ordinal = w.positions[recording.ID].Ordinal
		}
		w.add(e)
	}
}

// Put makes the world a [record.Sink].
func (w *world) Put(step record.Step) error {
	if w.positions[step.Recording.ID] == nil {
		w.positions[step.Recording.ID] = &eventlog.Position{}
		step.Events = append([]tasklog.Event{step.Recording.Opening}, step.Events...)
	}
	for _, e := range step.Events {
		eventlog.Link(w.positions[step.Recording.ID], &e, step.Input)
		w.add(e)
	}
	return nil
}

func (w *world) add(e tasklog.Event) {
	e.Seq, e.Time = uint64(len(w.events)+1), start.Add(time.Duration(len(w.events))*time.Second)
	w.events = append(w.events, &e)
}

func folded(events []*tasklog.Event) *fold.Session {
	s := fold.NewSession(session)
	for _, e := range events {
		s.Apply(e)
	}
	return s
}

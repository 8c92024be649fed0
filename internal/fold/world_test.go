package fold_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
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
//	reread                a later release reads the process's output again, in a run that supersedes the first
//	close                 the process ends
//	tick, lost, found     the service logs that event for the process's runs, at their latest ordinal or ordinal=N
type world struct {
	events    []*tasklog.Event
	processes map[string]*process
	current   *process
	positions map[string]*eventlog.Position
}

// process is an agent, with all that it has printed.
type process struct {
	agenttest.Agent
	live   bool
	output string
	// decoded counts the events of the output that the world has, and runs lists their runs.
	decoded int
	runs    []eventlog.Run
}

func newWorld() *world {
	w := &world{processes: map[string]*process{}, positions: map[string]*eventlog.Position{}}
	w.do("process first")
	return w
}

// do runs a script, and adds its events to the log.
func (w *world) do(script string) {
	for line := range strings.Lines(script) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch verb {
		case "process":
			name, mode, _ := strings.Cut(rest, " ")
			if w.processes[name] == nil {
				w.processes[name] = &process{Agent: agenttest.Agent{Session: session, Process: name}, live: mode == "live"}
			}
			w.current = w.processes[name]
		case "close":
			for _, run := range w.current.runs {
				w.record(eventlog.NewEvent(run, tasklog.EventRunClosed, []byte("{}")), w.positions[run.ID].Input)
			}
		case "reread":
			w.reread()
		case "tick", "lost", "found":
			w.addServiceEvent(verb, rest)
		default:
			w.print(w.current.Frames(line))
		}
	}
}

// print adds to the current process's output, and records the events that this adds.
func (w *world) print(frames string) {
	p := w.current
	p.output += frames
	count := 0
	for e, err := range ingest.Decode(strings.NewReader(p.output), ingest.Options{KeepOpen: true, NoRedact: true}) {
		if errors.Is(err, ingest.ErrNoFrames) {
			return
		} else if err != nil {
			panic(err)
		}
		count++
		if count > p.decoded {
			p.decoded = count
			w.record(e, stored.InputOf(&e))
		}
	}
}

// reread records the current process's frames once more, and makes the new runs those of the process.
func (w *world) reread() {
	older := w.current.runs
	w.current.runs = nil
	w.current.live = false
	for _, e := range slices.Clone(w.events) {
		isOutput := e.Type == tasklog.EventFrame || e.Type == tasklog.EventRunOpened
		if !isOutput || !slices.Contains(older, eventlog.RunOf(e)) {
			continue
		}
		again := *e
		again.Run = stored.RunID("reread", e.Session, e.Run)
		if e.Type == tasklog.EventRunOpened {
			again.Data = codec.MustMarshal(stored.Opened{Supersedes: []string{e.Run}})
		}
		w.record(again, stored.InputOf(e))
	}
}

// record adds an event of the current process's recorder.
func (w *world) record(e tasklog.Event, input eventlog.Input) {
	if w.positions[e.Run] == nil {
		w.positions[e.Run] = &eventlog.Position{}
		w.current.runs = append(w.current.runs, eventlog.RunOf(&e))
	}
	e.Live = w.current.live
	eventlog.Link(w.positions[e.Run], &e, input)
	w.add(e)
}

func (w *world) addServiceEvent(verb, rest string) {
	kinds := map[string]tasklog.EventType{"tick": tasklog.EventTick, "lost": tasklog.EventRunLost, "found": tasklog.EventRunFound}
	for _, run := range w.current.runs {
		e := eventlog.NewEvent(run, kinds[verb], []byte("{}"))
		if _, err := fmt.Sscanf(rest, "ordinal=%d", &e.Ordinal); err != nil {
			e.Ordinal = w.positions[run.ID].Ordinal
		}
		w.add(e)
	}
}

func (w *world) add(e tasklog.Event) {
	e.Seq = uint64(len(w.events) + 1)
	e.Time = start.Add(time.Duration(len(w.events)) * time.Second)
	w.events = append(w.events, &e)
}

func folded(events []*tasklog.Event) *fold.Session {
	s := fold.NewSession(session)
	for _, e := range events {
		s.Apply(e)
	}
	return s
}

package faults

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/fold"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const (
	maxFindings = 20
	// exitDiffers is the exit code of a verification that found a difference or a loss.
	exitDiffers = 3
)

// staleCommit matches the log line of a projector whose commit was refused, because another had taken over.
var staleCommit = regexp.MustCompile("commit views .* another writer came first")

// audit checks that a deployment keeps tasklog's guarantees, and collects findings where it does not.
type audit struct {
	*deployment
	log      eventlog.Log
	operator *user
	// folded is the last event that the serving views are known to hold.
	folded atomic.Uint64
	// viewsDamaged is true once a file has been damaged on which views may depend.
	viewsDamaged bool

	mu sync.Mutex
	// damagedGenerations holds the number of each generation of views in which a block was damaged.
	damagedGenerations []string
	// announced holds the sequences of the events that the stream has said it stored, by id.
	announced map[string]uint64
	findings  []string
	// verified counts the comparisons with a rebuild that finished among the faults.
	verified int
	// takeovers holds the time from each pause of a projector until a standby moved the views.
	takeovers []time.Duration
	summary   string
}

func newAudit(dep *deployment) *audit {
	a := &audit{deployment: dep, log: eventlog.Open(dep.connect("service")), announced: map[string]uint64{}}
	a.operator = dep.user("service")
	_, err := a.log.JS.Conn().Subscribe("tasklog.frames.>", func(msg *nats.Msg) {
		a.mu.Lock()
		defer a.mu.Unlock()
		id := strings.Fields(msg.Header.Get("Tasklog-Event"))[1]
		a.announced[id], _ = strconv.ParseUint(msg.Header.Get(nats.JSSequence), 10, 64) // An error gives 0, which checkLog then reports.
	})
	if err != nil {
		dep.t.Fatal(err)
	}
	return a
}

func (a *audit) announcedCount() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.announced)
}

// report records a finding, unless there are too many already.
func (a *audit) report(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.findings) < maxFindings {
		a.findings = append(a.findings, fmt.Sprintf(format, args...))
	}
}

// verify compares the views with a rebuild, and records any difference as a finding. It reports whether
// the comparison gave a result.
func (a *audit) verify() bool {
	r := a.operator.try("", "rebuild", "--verify", "--json")
	if r.code == exitDiffers && a.wasDamaged(gjson.Get(r.stdout, "generation").String()) {
		return false // The harness damaged these views, and the projector has not replaced them yet.
	}
	if r.code == exitDiffers {
		a.report("%s", r.stderr)
	}
	return r.code == 0 || r.code == exitDiffers
}

func (a *audit) wasDamaged(generation string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.damagedGenerations, generation)
}

// verifyUnderFaults is like verify, and counts the comparisons that the faults did not prevent.
func (a *audit) verifyUnderFaults() bool {
	if !a.verify() {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.verified++
	return true
}

// readLogAndViews returns every event, and the views of exactly those. The projector may still be adding
// events that mark the runs of killed recorders as lost, so it reads until the log has stood still for one
// whole reading of the views.
func (a *audit) readLogAndViews() (events []*tasklog.Event, views *api.TaskList) {
	eventually(a.t, "the log and the views have been read together", func() bool {
		after := uint64(0)
		if events != nil {
			after = events[len(events)-1].Seq
		}
		var err error
		views, err = api.New(a.log.JS).List(a.t.Context(), tasklog.Filter{All: true}, api.ListOptions{Limit: -1})
		if err != nil {
			return false
		}
		for e, err := range a.log.Events(a.t.Context(), eventlog.Range{After: after}) {
			if err != nil {
				return false
			}
			events = append(events, e)
		}
		logStoodStill := events != nil && events[len(events)-1].Seq == after
		return views.Behind == 0 && logStoodStill
	})
	return events, views
}

// checkAll lets the spools drain, runs every check, and writes the summary. The faults must be over.
func (a *audit) checkAll(w *workload) {
	eventually(a.t, "the spools have drained", func() bool {
		if len(w.user.spools()) > 0 {
			w.user.try("", "run", "--", "true")
		}
		return len(w.user.spools()) == 0
	})
	events, views := a.readLogAndViews()
	acknowledged := a.checkLog(events, w.inputs)
	a.checkViews(events, views.Tasks)
	eventually(a.t, "the views have been compared with a rebuild", a.verify)

	var logs string
	for _, p := range a.services {
		logs += p.log.String()
	}
	// The projector rebuilds damaged views by itself, so only its log shows damage that tasklog caused.
	for line := range strings.Lines(logs) {
		inLog := strings.Contains(line, "DAMAGE FOUND in the log")
		unexplained := strings.Contains(line, "DAMAGE") && !a.viewsDamaged
		if inLog || unexplained {
			a.report("a projector found damage: %s", line)
		}
	}
	a.summary = fmt.Sprintf("%d inputs, %d frames acknowledged, %d events stored, %d tasks, "+
		"%d takeovers, %d stale commits refused, %d replicas replaced, %d comparisons with a rebuild",
		len(w.inputs), acknowledged, len(events), len(views.Tasks), strings.Count(logs, "projector is active")-1,
		len(staleCommit.FindAllString(logs, -1)), strings.Count(logs, "damaged replica was replaced"), a.verified+1)
}

// checkLog checks that each input is in the log once and in order, at least as far as it was
// acknowledged, and that no event moved or vanished once it had been announced. It returns the number of
// acknowledged frames.
func (a *audit) checkLog(events []*tasklog.Event, inputs []*input) (acknowledged int) {
	frames := map[string][]string{}    // the uuids of the frames, by session
	last := map[string]tasklog.Event{} // the latest event, by run
	stored := map[string]uint64{}      // the sequence, by event id
	for _, e := range events {
		stored[e.ID] = e.Seq
		if e.Type.FromService() {
			continue
		}
		before := last[e.Run]
		follows := e.Ordinal == before.Ordinal+1 && e.Chain == eventlog.Chain(before.Chain, e)
		if !follows {
			a.report("event %d breaks the chain of %s: ordinal %d follows %d", e.Seq, e.Session, e.Ordinal, before.Ordinal)
		}
		last[e.Run] = *e
		if e.Type == tasklog.EventFrame {
			frames[e.Session] = append(frames[e.Session], gjson.GetBytes(e.Data, "uuid").Str)
		}
	}
	for _, in := range inputs {
		got := frames[in.session]
		// The log may hold more frames than were acknowledged, but only as a prefix of the input.
		wantCount := min(max(len(got), in.acknowledged), len(in.frames))
		var want []string
		for _, frame := range in.frames[:wantCount] {
			want = append(want, gjson.Get(frame, "uuid").Str)
		}
		acknowledged += in.acknowledged
		if !slices.Equal(got, want) {
			a.report("the log does not hold %s once and in order: it has %d frames of %d, and %d were acknowledged",
				in.session, len(got), len(in.frames), in.acknowledged)
		}
	}
	a.log.JS.Conn().Close()
	a.mu.Lock()
	announced := a.announced
	a.announced = map[string]uint64{}
	a.mu.Unlock()
	for id, seq := range announced {
		if stored[id] != seq {
			a.report("event %s was announced at %d, and is at %d", id, seq, stored[id])
		}
	}
	return acknowledged
}

// checkViews compares the live views with a fold of the events in memory.
func (a *audit) checkViews(events []*tasklog.Event, views []tasklog.Task) {
	sessions := map[string]*fold.Session{}
	for _, e := range events {
		if sessions[e.Session] == nil {
			sessions[e.Session] = fold.NewSession(e.Session)
		}
		sessions[e.Session].Apply(e)
	}
	want := map[string]string{}
	for _, session := range sessions {
		for _, task := range session.Tasks() {
			want[task.ID] = string(codec.MustMarshal(task))
		}
	}
	if len(views) != len(want) {
		a.report("there are %d views, and a fold in memory has %d", len(views), len(want))
	}
	for _, task := range views {
		if got := string(codec.MustMarshal(task)); got != want[task.ID] {
			a.report("a view differs from a fold in memory:\n got %s\nwant %s", got, want[task.ID])
		}
	}
}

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
	exitDiffers = 3
)

var staleCommit = regexp.MustCompile("commit views .* another writer came first")

// audit holds a site to tasklog's guarantees.
type audit struct {
	*site
	log      eventlog.Log
	operator *user
	// folded is the last event that the serving views are known to hold.
	folded atomic.Uint64
	// viewsHarmed is true once a file has been damaged on which views may depend.
	viewsHarmed bool

	mu sync.Mutex
	// harmedGenerations holds the numbers of the views of which a block was damaged.
	harmedGenerations []string
	// announced holds the sequences of the events that the stream has said it stored, by id.
	announced map[string]uint64
	findings  []string
	verified  int
	takeovers []time.Duration
	summary   string
}

func newAudit(s *site) *audit {
	a := &audit{site: s, log: eventlog.Open(s.connect("service")), announced: map[string]uint64{}}
	a.operator = s.user("service")
	_, err := a.log.JS.Conn().Subscribe("tasklog.frames.>", func(msg *nats.Msg) {
		a.mu.Lock()
		defer a.mu.Unlock()
		id := strings.Fields(msg.Header.Get("Tasklog-Event"))[1]
		a.announced[id], _ = strconv.ParseUint(msg.Header.Get(nats.JSSequence), 10, 64) // 0 is never right
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return a
}

func (a *audit) heard() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.announced)
}

func (a *audit) find(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.findings) < maxFindings {
		a.findings = append(a.findings, fmt.Sprintf(format, args...))
	}
}

// verify reports whether a comparison of the views with a rebuild came to an end.
func (a *audit) verify() bool {
	r := a.operator.try("", "rebuild", "--verify", "--json")
	if r.code == exitDiffers && a.wasHarmed(gjson.Get(r.stdout, "generation").String()) {
		return false // it has rightly found the damage, before the projector has replaced those views
	}
	if r.code == exitDiffers {
		a.find("%s", r.stderr)
	}
	return r.code == 0 || r.code == exitDiffers
}

func (a *audit) wasHarmed(generation string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.harmedGenerations, generation)
}

// rebuildUnderFaults compares the views, and may then replace them. The faults may prevent both.
func (a *audit) rebuildUnderFaults(replace bool) {
	if !a.verify() {
		return
	}
	a.mu.Lock()
	a.verified++
	a.mu.Unlock()
	if replace {
		a.operator.try("", "rebuild")
	}
}

// conclude lets the spools drain, and checks everything.
func (a *audit) conclude(w *workload) {
	eventually(a.t, "the spools have drained", func() bool {
		if len(w.user.spools()) > 0 {
			w.user.try("", "run", "--", "true")
		}
		return len(w.user.spools()) == 0
	})
	// The runs of killed recorders are lost meanwhile, so the two must be read at one sequence.
	var events []*tasklog.Event
	var views *api.TaskList
	eventually(a.t, "the log and the views have been read together", func() bool {
		after := uint64(0)
		if events != nil {
			after = events[len(events)-1].Seq
		}
		var err error
		if views, err = api.New(a.log.JS).List(a.t.Context(), tasklog.Filter{All: true}, api.ListOptions{Limit: -1}); err != nil {
			return false
		}
		for e, err := range a.log.Events(a.t.Context(), eventlog.Range{After: after}) {
			if err != nil {
				return false
			}
			events = append(events, e)
		}
		return views.Behind == 0 && events != nil && events[len(events)-1].Seq == after
	})
	acknowledged := a.checkLog(events, w.inputs)
	a.checkViews(events, views.Tasks)
	eventually(a.t, "the views have been compared with a rebuild", a.verify)

	var logs string
	for _, d := range a.services {
		logs += d.log.String()
	}
	// Views that healed themselves would otherwise hide what harmed them.
	for line := range strings.Lines(logs) {
		if strings.Contains(line, "DAMAGE FOUND in the log") || strings.Contains(line, "DAMAGE") && !a.viewsHarmed {
			a.find("a projector found damage: %s", line)
		}
	}
	a.summary = fmt.Sprintf("%d inputs, %d frames acknowledged, %d events stored, %d tasks, %d takeovers, %d stale commits refused, %d replicas replaced, %d comparisons with a rebuild",
		len(w.inputs), acknowledged, len(events), len(views.Tasks), strings.Count(logs, "projector is active")-1,
		len(staleCommit.FindAllString(logs, -1)), strings.Count(logs, "damaged replica was replaced"), a.verified+1)
}

// checkLog checks that each input is in the log once and in order, at least as far as it was
// acknowledged, and that no event moved or went once it had been announced.
func (a *audit) checkLog(events []*tasklog.Event, inputs []*input) (acknowledged int) {
	frames, last, stored := map[string][]string{}, map[string]tasklog.Event{}, map[string]uint64{}
	for _, e := range events {
		if stored[e.ID] = e.Seq; e.Type.FromService() {
			continue
		}
		if before := last[e.Run]; e.Ordinal != before.Ordinal+1 || e.Chain != eventlog.Chain(before.Chain, e) {
			a.find("event %d breaks the chain of %s: ordinal %d follows %d", e.Seq, e.Session, e.Ordinal, before.Ordinal)
		}
		if last[e.Run] = *e; e.Type == tasklog.EventFrame {
			frames[e.Session] = append(frames[e.Session], gjson.GetBytes(e.Data, "uuid").Str)
		}
	}
	for _, in := range inputs {
		got, want := frames[in.session], []string{}
		for _, frame := range in.frames[:min(max(len(got), in.acknowledged), len(in.frames))] {
			want = append(want, gjson.Get(frame, "uuid").Str)
		}
		if acknowledged += in.acknowledged; !slices.Equal(got, want) {
			a.find("the log does not hold %s once and in order: it has %d frames of %d, and %d were acknowledged", in.session, len(got), len(in.frames), in.acknowledged)
		}
	}
	a.log.JS.Conn().Close()
	a.mu.Lock()
	announced := a.announced
	a.announced = map[string]uint64{}
	a.mu.Unlock()
	for id, seq := range announced {
		if stored[id] != seq {
			a.find("event %s was announced at %d, and is at %d", id, seq, stored[id])
		}
	}
	return acknowledged
}

// checkViews holds the live views against a fold in memory.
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
		a.find("there are %d views, and a fold in memory has %d", len(views), len(want))
	}
	for _, task := range views {
		if got := string(codec.MustMarshal(task)); got != want[task.ID] {
			a.find("a view differs from a fold in memory:\n got %s\nwant %s", got, want[task.ID])
		}
	}
}

package index

import (
	"cmp"
	"slices"

	"github.com/tasklog-dev/tasklog"
)

// runTotals sums the table's runs as they come and go, so that a status needs no scan.
type runTotals struct {
	events, unreadable int64
	// sessions counts the sessions that have a run.
	sessions int
	// notUnderstood has no entry whose counts are 0.
	notUnderstood map[agentVersion]tasklog.NotUnderstood
}

type agentVersion struct {
	source  tasklog.Source
	version string
}

// count adds a run to the totals if sign is 1, and takes it out if sign is -1.
func (t *runTotals) count(r *run, source tasklog.Source, sign int) {
	t.events += int64(sign) * int64(r.events)
	t.unreadable += int64(sign * max(r.unreadable, 0))

	if r.session.runCount == 0 {
		t.sessions++
	}
	r.session.runCount += sign
	if r.session.runCount == 0 {
		t.sessions--
	}

	if r.notUnderstood == 0 {
		return
	}
	key := agentVersion{source: source, version: r.agentVersion}
	sum := t.notUnderstood[key]
	sum.Source = key.source
	sum.AgentVersion = key.version
	sum.Frames += sign * r.notUnderstood
	sum.Runs += sign
	t.notUnderstood[key] = sum
	if sum.Runs == 0 {
		delete(t.notUnderstood, key)
	}
}

func (t *runTotals) fillHealth(health *tasklog.Health) {
	health.Events = uint64(t.events)
	health.Unreadable = uint64(t.unreadable)
	health.Sessions = t.sessions
	for _, sum := range t.notUnderstood {
		health.NotUnderstood += uint64(sum.Frames)
		health.NotUnderstoodByAgent = append(health.NotUnderstoodByAgent, sum)
	}
	slices.SortFunc(health.NotUnderstoodByAgent, func(a, b tasklog.NotUnderstood) int {
		return cmp.Or(cmp.Compare(b.Frames, a.Frames), cmp.Compare(a.Source, b.Source), cmp.Compare(a.AgentVersion, b.AgentVersion))
	})
}

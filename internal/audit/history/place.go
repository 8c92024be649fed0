package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog"
)

// place is where an entry stands in the agent's order. The zero place is before all others.
type place struct {
	// due is the time at which the entry is taken to have happened.
	due time.Time
	// rank orders the entries of one time. It follows the order of the log, unless an entry has to be next to another.
	rank int
}

// rankSpacing leaves room for the places just before and just after an entry.
const rankSpacing = 4

func (p place) compare(other place) int {
	return cmp.Or(p.due.Compare(other.due), cmp.Compare(p.rank, other.rank))
}

func (p place) isZero() bool { return p.compare(place{}) == 0 }

func (p place) justBefore() place { return place{p.due, p.rank - 1} }

func (p place) justAfter() place { return place{p.due, p.rank + 1} }

// notBefore returns the later of two places.
func (p place) notBefore(floor place) place {
	if p.compare(floor) < 0 {
		return floor
	}
	return p
}

// notAfter returns the earlier of two places. A zero place is unknown, and gives way to the other.
func (p place) notAfter(limit place) place {
	isPastLimit := !limit.isZero() && p.compare(limit) > 0
	if p.isZero() || isPastLimit {
		return limit
	}
	return p
}

// placer puts the entries of a survey in the agent's order.
type placer struct {
	// originals holds the first entry that was placed for each frame.
	originals map[identity]*entry
	// firstMention and firstEnd hold, by task, the places of the first frame that creates it and that ends it.
	firstMention, firstEnd map[string]place
	// lastMention holds, by task, the place of its latest dated frame.
	lastMention map[string]place
	// lastOfFiles is the place of the latest dated row in any of the session's files.
	lastOfFiles place
}

// placeAll returns a survey's entries in the agent's order, with the updates that its final files imply, and
// the first entry of each frame.
func placeAll(s *survey) (ordered []*entry, originals map[identity]*entry) {
	p := &placer{
		originals:    map[identity]*entry{},
		firstMention: map[string]place{},
		firstEnd:     map[string]place{},
		lastMention:  map[string]place{},
	}
	implied := dateJournals(s.runs)
	for _, run := range slices.SortedStableFunc(slices.Values(s.runs), byDependence) {
		p.findCopies(run)
		p.placeRun(run)
	}
	postponeCloses(s.runs)

	// The sort is stable, so an implied update comes before the row whose place it shares.
	for _, update := range implied {
		ordered = append(ordered, p.placeImplied(update))
	}
	for _, run := range s.runs {
		ordered = append(ordered, run.entries...)
	}
	for _, e := range ordered {
		// A run's opening says how its tasks are to be shown, so it comes before all else of the run.
		if opening := e.run.entries[0]; opening.kind == tasklog.EventRunOpened && e != opening {
			opening.place = opening.place.notAfter(e.place.justBefore())
		}
	}
	for _, e := range ordered {
		if e.at.After(e.place.due) {
			e.at = e.place.due
		}
	}
	slices.SortStableFunc(ordered, func(a, b *entry) int { return a.place.compare(b.place) })
	return ordered, p.originals
}

// byDependence orders runs so that each is placed after those that tell where its tasks begin and end:
// first the streams and transcripts, then the snapshots, and last the journals.
func byDependence(a, b *surveyedRun) int { return cmp.Compare(a.class(), b.class()) }

// runClass says what kind of input a run has. A run of one class is placed after those of the classes before it.
type runClass int

const (
	// classStream is for a stream or a transcript, which creates its own tasks.
	classStream runClass = iota
	classSnapshot
	classJournal
)

func (r *surveyedRun) class() runClass {
	first := slices.IndexFunc(r.entries, (*entry).holdsFrame)
	switch {
	case first < 0 || !r.entries[first].needsTask:
		return classStream
	case r.entries[first].role != journalRow:
		return classSnapshot
	default:
		return classJournal
	}
}

// findCopies marks the frames of a run that an earlier run holds too.
func (p *placer) findCopies(run *surveyedRun) {
	for _, e := range run.entries {
		if e.identity == (identity{}) {
			continue
		}
		original := p.originals[e.identity]
		if original == nil {
			p.originals[e.identity] = e
			continue
		}
		e.isCopy = true
		run.join(original.run)
	}
}

// ownDue returns when an entry happened according to itself or to its original, or the zero time.
func (p *placer) ownDue(e *entry) time.Time {
	switch {
	case e.isCopy:
		return p.originals[e.identity].place.due
	case e.dated:
		return e.at
	default:
		return time.Time{}
	}
}

// placeRun places the entries of one run.
//
// Many saved frames have no time. One that changes a status, such as the inventory that drops a task, may
// have come at any moment before the next frame that has a time, so it is taken to happen with that frame.
// Any other, such as the notification after an ending, is taken to happen with the frame before it.
// A run without any time goes by when it was stored. No entry is placed before its floor, which its role gives.
func (p *placer) placeRun(run *surveyedRun) {
	nextDue := make([]time.Time, len(run.entries)+1)
	for i, e := range slices.Backward(run.entries) {
		nextDue[i] = cmp.Or(p.ownDue(e), nextDue[i+1])
	}
	goesByStoring := nextDue[0].IsZero() && run.class() == classStream

	var lastOfRun, lastFrame place
	for i, e := range run.entries {
		var floor place
		switch e.role {
		case inRunOrder, fromService:
			floor = lastOfRun
		case journalRow: // A follower may open the run long after the first rows were written.
			floor = lastFrame
		}
		if first, known := p.firstMention[e.task]; known && e.needsTask {
			floor = floor.notBefore(first.justAfter())
		}

		switch {
		case e.isCopy:
			e.place = p.originals[e.identity].place.justAfter()
		case e.role == journalRow:
			e.place = p.placeJournalRow(e, floor, nextDue[i])
		case e.role == fromService:
			e.place = place{e.stored, e.place.rank}.notAfter(placeAt(nextDue[i], e))
		case goesByStoring:
			e.place.due = e.stored
		case e.dated:
			e.place.due = e.at
		case e.changesStatus || e.kind == tasklog.EventRunOpened || floor.due.IsZero():
			e.place.due = cmp.Or(nextDue[i], floor.due)
		default:
			e.place.due = floor.due
		}
		e.place = e.place.notBefore(floor)

		lastOfRun = lastOfRun.notBefore(e.place)
		if e.holdsFrame() {
			lastFrame = e.place
		}
		p.noteBounds(e)
		e.takeTimeOfReceipt()
	}
}

// placeAt returns the place that an entry has if it is due at a time, or the zero place if that time is zero.
func placeAt(due time.Time, e *entry) place {
	if due.IsZero() {
		return place{}
	}
	return place{due, e.place.rank}
}

// takeTimeOfReceipt dates an entry that has been placed by when it was received, if that is when it happened.
func (e *entry) takeTimeOfReceipt() {
	isLiveRow := e.role == journalRow && e.live && !e.dated && e.place.due.Equal(e.stored)
	if isLiveRow || e.kind == tasklog.EventStopRequested || e.kind == tasklog.EventRunLost {
		e.at = e.stored
		e.dated = true
	}
}

// noteBounds takes from an entry that has been placed what the runs that are placed later depend on.
func (p *placer) noteBounds(e *entry) {
	tellsOfTask := e.holdsFrame() || e.implied != nil
	if e.inert || !tellsOfTask {
		return
	}
	if !e.needsTask {
		p.firstMention[e.task] = e.place.notAfter(p.firstMention[e.task])
	}
	if e.endsTask {
		p.firstEnd[e.task] = e.place.notAfter(p.firstEnd[e.task])
	}
	if e.dated {
		p.lastMention[e.task] = e.place.notBefore(p.lastMention[e.task])
	}
	if e.dated && e.run.isFile {
		p.lastOfFiles = p.lastOfFiles.notBefore(e.place)
	}
}

// group returns the run that stands for all those that record the same work as r.
func (r *surveyedRun) group() *surveyedRun {
	for r.overlaps != nil {
		r = r.overlaps
	}
	return r
}

// join records that two runs record the same work.
func (r *surveyedRun) join(other *surveyedRun) {
	mine := r.group()
	theirs := other.group()
	if mine != theirs {
		mine.overlaps = theirs
	}
}

// postponeCloses moves each close that has no time behind the last frame of the runs that record the same work:
// the session's other files, or other recordings of the same frames. Such a close only says where one input
// ended. If its own run has more after it, it is not folded at all.
func postponeCloses(runs []*surveyedRun) {
	if first := slices.IndexFunc(runs, func(run *surveyedRun) bool { return run.isFile }); first >= 0 {
		for _, run := range runs {
			if run.isFile {
				run.join(runs[first])
			}
		}
	}
	sizes := map[*surveyedRun]int{}
	ends := map[*surveyedRun]place{}
	for _, run := range runs {
		group := run.group()
		sizes[group]++
		for _, e := range run.entries {
			if e.holdsFrame() {
				ends[group] = ends[group].notBefore(e.place)
			}
		}
	}

	for _, run := range runs {
		group := run.group()
		if !run.isFile && sizes[group] == 1 {
			continue
		}
		goesOn := false
		for _, e := range slices.Backward(run.entries) {
			if e.kind == tasklog.EventRunClosed && !e.dated {
				e.inert = e.inert || goesOn
				e.place = e.place.notBefore(place{ends[group].due, e.place.rank}).notBefore(ends[group].justAfter())
			}
			continuesRun := e.role != fromService && e.kind != tasklog.EventFill && e.kind != tasklog.EventFilled
			goesOn = goesOn || continuesRun
		}
	}
}

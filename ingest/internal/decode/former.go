package decode

import (
	"slices"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// This file works out the ids under which an earlier release may have recorded an input. No old selector is
// kept, so where the origin may have moved, each of the input's first frames is a candidate for it. Those
// must be known before anything is stored, because the old run may have been pruned.

// maxCandidateOrigins is how many frames at the start of an input are candidates.
const maxCandidateOrigins = 1000

// lookahead is a sink that holds the first steps of an input back while their origins are collected.
type lookahead struct {
	next appender.Sink
	// dialect is nil until the first call of add.
	dialect *source.Dialect
	// enabled is true until the steps are released. It is never true for an input that cannot wait.
	enabled bool
	origins []string
	held    []appender.Step
}

// add takes the origin of a frame. Frames that were skipped may use up only half of the candidates.
func (l *lookahead) add(dialect *source.Dialect, selection source.Selection) {
	l.dialect = dialect
	hasRoom := selection.Session != "" || len(l.origins) < maxCandidateOrigins/2
	if l.enabled && dialect.OriginMayMove && selection.Origin != "" && hasRoom {
		l.origins = append(l.origins, selection.Origin)
	}
}

func (l *lookahead) Put(step appender.Step) error {
	if !l.enabled || len(l.origins) == 0 {
		return l.next.Put(step)
	}
	l.held = append(l.held, step)
	if len(l.origins) < maxCandidateOrigins && !step.Last {
		return nil
	}
	return l.release()
}

// release gives the held recordings their former ids, and passes their steps on.
func (l *lookahead) release() error {
	defer func() { *l = lookahead{next: l.next} }()
	var named []*appender.Recording
	for _, step := range l.held {
		recording := step.Recording
		if !slices.Contains(named, recording) {
			recording.Formerly = formerIDs(l.dialect, recording.Session, l.origins...)
			named = append(named, recording)
		}
		if err := l.next.Put(step); err != nil {
			return err
		}
	}
	return nil
}

// formerIDs returns the ids that each earlier revision of a dialect gives to a run with one of the origins.
func formerIDs(dialect *source.Dialect, session string, origins ...string) []string {
	var ids []string
	for revision := range dialect.Revision {
		for _, origin := range origins {
			ids = append(ids, stored.RevisedRunID(dialect.Name, revision, session, origin))
		}
	}
	return ids
}

// Flush gives the sink any steps that are held back for [Options.ReadAhead]. [Decoder.End] does so too.
func (d *Decoder) Flush() error { return d.sink.release() }

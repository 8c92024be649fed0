package codex

import (
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// linker gives the follower the snapshot of one rollout.
type linker struct{ session string }

func newLinker(source.Host, string) source.Linker { return &linker{} }

func (l *linker) Prepare(source.File, source.Selector, bool) (ready bool) { return true }

func (l *linker) Collect(_ source.File, fileSelector source.Selector) source.Kept {
	rollout, isRollout := fileSelector.(*selector)
	if !isRollout {
		return source.Kept{}
	}
	l.session = rollout.Session
	if unstored := rollout.unstoredUsage(); unstored != nil {
		return unstored[0]
	}
	return source.Kept{}
}

func (l *linker) Snapshot(wire.Object) source.Kept { return source.Kept{} }

func (l *linker) Waiting(time.Time) source.Kept { return source.Kept{} }

func (l *linker) Totals() []source.Kept { return nil }

func (l *linker) SessionOf(string) string { return l.session }

// Package repair accounts for what a log has lost, so that it verifies again.
//
// A repair deletes nothing and rewrites nothing. It logs a repaired event for each break in a run's chain,
// and one for the log as a whole. Those events stay, so the loss can always be named, and any later loss
// is news again. The frames themselves come back only when their input is recorded again.
package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/audit/prune"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Result is what a repair did, and how the log stands afterwards.
type Result struct {
	// Repaired is false if there was no loss to account for.
	Repaired bool
	// Messages counts the messages that this repair found to be gone or unreadable. A lost tail is not
	// counted, since its sequences are used again.
	Messages uint64
	// Audit is a reading of the log after the repair. Any flaws in it are not losses.
	*bundle.Audit
}

// maxRounds bounds a repair that others keep racing, or whose log keeps losing events. One takes at most three.
const maxRounds = 9

// Run repairs a log. It calls rebuild if the views were folded from more than the log now holds, because
// only the projector's comparison of old and new views tells which runs were lost whole.
func Run(ctx context.Context, log eventlog.Log, rebuild func() error) (Result, error) {
	var result Result
	for round := 0; ; round++ {
		audit, err := bundle.VerifyLog(ctx, log, nil)
		if err != nil {
			return result, err
		}
		result.Audit = audit
		switch {
		case audit.Unfinished == 0 && !audit.NeedsRepair():
			return result, nil
		case round == maxRounds:
			return result, errors.New("the log keeps changing; check its disk, and see `tasklog status`")
		case audit.Unfinished > 0:
			// Damage can bring purged messages back, and they would hide as many lost ones.
			_, err = prune.Finish(ctx, log)
		case audit.Unnoticed:
			err = rebuild()
		default:
			err = logRepair(ctx, log, audit)
			if err == nil {
				result.Repaired = true
				result.Messages += audit.Missing
			}
		}
		if err != nil && !errors.Is(err, stream.ErrConflict) {
			return result, err
		}
	}
}

func logRepair(ctx context.Context, log eventlog.Log, audit *bundle.Audit) error {
	var msgs []*nats.Msg
	for _, b := range audit.Breaks {
		data := codec.MustMarshal(stored.Repaired{Lost: b.Lost, Next: b.Next})
		msgs = append(msgs, log.ServiceMessages(b.Run, tasklog.EventRepaired, b.Lost.To+1, data)...)
	}
	if err := log.AppendAll(ctx, msgs); err != nil {
		return fmt.Errorf("log what the runs have lost: %w", err)
	}
	// The guard keeps two repairs from counting the same messages twice.
	last := log.ServiceMessages(eventlog.WholeLog, tasklog.EventRepaired, 0, codec.MustMarshal(stored.Repaired{Messages: audit.Missing}))
	stream.Expect(last[0], eventlog.WholeLog.ServiceSubject("*"), audit.LastDamageSeq)
	if _, err := stream.Commit(ctx, log.JS, last); err != nil {
		return fmt.Errorf("log the repair: %w", err)
	}
	return nil
}

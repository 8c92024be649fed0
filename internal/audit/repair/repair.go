// Package repair accounts for what a log has lost, so that it verifies again.
//
// A repair deletes nothing and rewrites nothing. It logs a repaired event for each break in a run's chain,
// and one for the log as a whole. Those events stay in the log, so the loss can always be listed, and a
// later loss is reported separately. The frames themselves come back only when their input is recorded again.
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
	// Audit is the verification of the log after the repair. Any flaws that remain in it are not losses.
	*bundle.Audit
}

// maxRounds bounds a repair that other repairs keep racing, or whose log keeps losing events.
// An undisturbed repair takes at most three rounds.
const maxRounds = 9

// Run repairs a log. Each round verifies the log and takes one step, until nothing is left to account for.
//
// Run calls rebuild if the views were folded from more than the log holds, because only the projector's
// comparison of old and new views shows which runs were lost whole.
func Run(ctx context.Context, log eventlog.Log, rebuild func() error) (Result, error) {
	var result Result
	for round := 0; ; round++ {
		audit, err := bundle.VerifyLog(ctx, log, nil)
		if err != nil {
			return result, err
		}
		result.Audit = audit
		if audit.Unfinished == 0 && !audit.NeedsRepair() {
			return result, nil
		}
		if round == maxRounds {
			return result, errors.New("the log keeps changing; check its disk, and see `tasklog status`")
		}

		switch {
		case audit.Unfinished > 0:
			// Damage can bring purged messages back, and they would hide as many lost ones.
			_, err = prune.Finish(ctx, log)
		case audit.ViewsPredateLoss:
			err = rebuild()
		default:
			err = appendRepairedEvents(ctx, log, audit)
			if err == nil {
				result.Repaired = true
				result.Messages += audit.Missing
			}
		}
		// A conflict means that another writer came first. The next round sees what it did.
		if err != nil && !errors.Is(err, stream.ErrConflict) {
			return result, err
		}
	}
}

// appendRepairedEvents logs a repaired event for each break that an audit found, and then one for the
// whole log. It fails with [stream.ErrConflict] if damage or a repair was logged after the audit.
func appendRepairedEvents(ctx context.Context, log eventlog.Log, audit *bundle.Audit) error {
	var perBreak []*nats.Msg
	for _, broken := range audit.Breaks {
		data := codec.MustMarshal(stored.Repaired{Lost: broken.Lost, Next: broken.Next})
		perBreak = append(perBreak, log.ServiceMessages(broken.Run, tasklog.EventRepaired, broken.Lost.To+1, data)...)
	}
	if err := log.AppendAll(ctx, perBreak); err != nil {
		return fmt.Errorf("log what the runs have lost: %w", err)
	}

	data := codec.MustMarshal(stored.Repaired{Messages: audit.Missing})
	total := log.ServiceMessages(eventlog.WholeLog, tasklog.EventRepaired, 0, data)
	// The guard keeps two repairs from counting the same messages twice.
	stream.Expect(total[0], eventlog.WholeLog.ServiceSubject("*"), audit.LastDamageSeq)
	if _, err := stream.Commit(ctx, log.JS, total); err != nil {
		return fmt.Errorf("log the repair: %w", err)
	}
	return nil
}

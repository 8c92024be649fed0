package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// target is a run that is being erased.
type target struct {
	eventlog.Run
	// chosenOrdinal is the run's last ordinal when it was chosen.
	chosenOrdinal uint64
	// changed is true if the run has no record and has grown since it was chosen. Then it is kept.
	changed bool
	// purged is true once this prune has made a purge of the run.
	purged bool

	// The fields below are set by inspect.

	// lastSeq is the sequence of the run's latest message.
	lastSeq uint64
	// recordSeq is the sequence of the run's latest record, or 0 if it has none.
	recordSeq uint64
	// purgeThrough is the last sequence that the run's records count, and so the last that may be purged.
	// In a cluster, a guard does not see messages that are in flight, so some may land between this
	// sequence and the record.
	purgeThrough uint64
	// filters match all that the log holds of the run, apart from its records.
	filters []string
	// pending is the record to log before the next purge. It is nil if an earlier record covers that purge.
	pending *stored.Erased
	// stillRecorded is true if a recorder has added to the run's chain since its record, and may go on.
	stillRecorded bool
}

// done reports whether the last inspection left nothing to do for the run.
func (t *target) done() bool { return t.changed || len(t.filters) == 0 }

// inspect finds out what the log holds of the run, and which record it needs, if any. The messages are
// counted after lastSeq is read, so the count is exact for a record that is guarded by lastSeq.
func (t *target) inspect(ctx context.Context, log eventlog.Log) error {
	t.filters = nil
	t.pending = nil
	t.stillRecorded = false
	latest, err := log.Last(ctx, t.AllFilter())
	if errors.Is(err, stream.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	t.lastSeq = latest.Seq
	messages, records, err := t.scanSubjects(ctx, log)
	if err != nil {
		return fmt.Errorf("count the messages of run %s: %w", t.ID, err)
	}
	if records == 0 {
		return t.planFirstRecord(ctx, log, messages)
	}
	return t.planAfterRecord(ctx, log, messages)
}

// planFirstRecord prepares the record of a run that has none. If another prune has logged one since the
// count, this one will fail its guard.
func (t *target) planFirstRecord(ctx context.Context, log eventlog.Log, messages uint64) error {
	position, err := log.Position(ctx, t.Run, views.PositionHint(ctx, log.JS))
	t.changed = position.Ordinal > t.chosenOrdinal
	if err != nil {
		return err
	}
	t.setPending(stored.Erased{Messages: messages, Events: position.Ordinal, Chain: position.Chain})
	return nil
}

// planAfterRecord plans for a run that has a record already. The messages which that record counts are
// purged first. Only when they are gone do any later messages get a record of their own.
func (t *target) planAfterRecord(ctx context.Context, log eventlog.Log, messages uint64) error {
	record, err := log.Last(ctx, t.ServiceSubject(tasklog.EventErased))
	t.recordSeq = record.Seq
	if err != nil || messages == 0 {
		return err
	}
	var logged stored.Erased
	_ = codec.Unmarshal(record.Data, &logged) // A new record is useful even without the run's head.
	t.purgeThrough = cmp.Or(logged.Through, record.Seq)

	purgeIsDue, err := t.hasCountedMessages(ctx, log)
	if err != nil || purgeIsDue {
		return err
	}
	// The messages are counted again, because another prune may have been purging during the first count.
	messages, _, err = t.scanSubjects(ctx, log)
	if err != nil {
		return err
	}
	t.setPending(stored.Erased{Messages: messages, Events: logged.Events, Chain: logged.Chain})
	t.stillRecorded, err = t.chainIsOpen(ctx, log)
	return err
}

// chainIsOpen reports whether the log holds events of the run's chain, and the last of them is not a close.
func (t *target) chainIsOpen(ctx context.Context, log eventlog.Log) (bool, error) {
	last, err := log.Last(ctx, t.ChainFilter())
	if errors.Is(err, stream.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	event, _ := new(eventlog.Assembler).Add(&last) // A part, or a message that is no event, is no close.
	return event == nil || event.Type != tasklog.EventRunClosed, nil
}

// closingMessages returns the messages of a close that follows the event at which the run was erased.
func (t *target) closingMessages(log eventlog.Log) []*nats.Msg {
	event := eventlog.NewEvent(t.Run, tasklog.EventRunClosed, codec.MustMarshal(stored.Closed{}))
	eventlog.Link(&eventlog.Position{Ordinal: t.pending.Events, Chain: t.pending.Chain}, &event, eventlog.Input{})
	return eventlog.Encode(&event, stream.MaxData(log.JS.Conn()))
}

// hasCountedMessages reports whether the log still holds a message of the run up to purgeThrough.
func (t *target) hasCountedMessages(ctx context.Context, log eventlog.Log) (bool, error) {
	for _, filter := range t.filters {
		first, err := log.After(ctx, filter, 0)
		if errors.Is(err, stream.ErrNotFound) {
			continue
		}
		if err != nil {
			return false, err
		}
		if first.Seq <= t.purgeThrough {
			return true, nil
		}
	}
	return false, nil
}

// setPending plans a record that covers the run up to its latest message.
func (t *target) setPending(record stored.Erased) {
	record.Through = t.lastSeq
	t.pending = &record
	t.purgeThrough = t.lastSeq
}

// pendingMessage returns the message that logs the pending record.
func (t *target) pendingMessage(log eventlog.Log) *nats.Msg {
	return log.ServiceMessages(t.Run, tasklog.EventErased, t.pending.Events, codec.MustMarshal(t.pending))[0]
}

// scanSubjects sets the filters from the run's subjects, and counts its records and its other messages.
func (t *target) scanSubjects(ctx context.Context, log eventlog.Log) (messages, records uint64, err error) {
	subjects, err := log.Subjects(ctx, t.AllFilter())
	if err != nil {
		return 0, 0, err
	}
	recordSubject := t.ServiceSubject(tasklog.EventErased)
	chainPrefix := strings.TrimSuffix(t.ChainFilter(), "*")
	t.filters = nil
	for subject, count := range subjects {
		if subject == recordSubject {
			records = count
			continue
		}
		messages += count
		// One wildcard covers the run's chain. The service's subjects are listed one by one, because a
		// wildcard for them would match the records too.
		filter := subject
		if strings.HasPrefix(subject, chainPrefix) {
			filter = t.ChainFilter()
		}
		if !slices.Contains(t.filters, filter) {
			t.filters = append(t.filters, filter)
		}
	}
	return messages, records, nil
}

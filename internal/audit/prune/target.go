package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// target is a run on its way out of the log.
type target struct {
	eventlog.Run
	// chosenAt is the run's ordinal when it was chosen, and changed is true if it is past that.
	chosenAt uint64
	changed  bool
	// purged is true once this prune has purged any of it.
	purged bool

	// last is the sequence of the run's latest message, and erasedAt that of its latest record.
	last, erasedAt uint64
	// through is the last sequence that its records count, and so the last that may be purged. In a cluster,
	// a guard does not see the messages that are on their way, so some may land between there and the record.
	through uint64
	// filters match all that the log holds of the run, but for its records.
	filters []string
	// due is the record to log before the next purge. It is nil if an earlier record covers that.
	due *stored.Erased
}

// survey finds out what the log holds of the run. The count is taken after last, so it is exact
// for a record that is committed while last is still the latest.
func (t *target) survey(ctx context.Context, log eventlog.Log) error {
	t.filters, t.due = nil, nil
	latest, err := log.Last(ctx, t.AllFilter())
	if errors.Is(err, stream.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	t.last = latest.Seq
	messages, records, err := t.count(ctx, log)
	if err != nil {
		return fmt.Errorf("count the messages of run %s: %w", t.ID, err)
	}
	if records == 0 {
		position, err := log.Position(ctx, t.Run, views.PositionHint(ctx, log.JS))
		// If another prune has just logged a record, this one fails its guard.
		t.changed = position.Ordinal > t.chosenAt
		t.due = &stored.Erased{Messages: messages, Events: position.Ordinal, Chain: position.Chain, Through: t.last}
		t.through = t.last
		return err
	}

	record, err := log.Last(ctx, t.ServiceSubject(tasklog.EventErased))
	t.erasedAt = record.Seq
	if err != nil || messages == 0 {
		return err
	}
	var logged stored.Erased
	_ = codec.Unmarshal(record.Data, &logged) // without the head, a new count is still good
	t.through = cmp.Or(logged.Through, record.Seq)
	for _, filter := range t.filters {
		if first, err := log.After(ctx, filter, 0); err == nil && first.Seq <= t.through {
			return nil
		} else if err != nil && !errors.Is(err, stream.ErrNotFound) {
			return err
		}
	}
	// All that is left came after what the record counts. Another prune may have been purging during the first count.
	if messages, _, err = t.count(ctx, log); err != nil {
		return err
	}
	t.due = &stored.Erased{Messages: messages, Events: logged.Events, Chain: logged.Chain, Through: t.last}
	t.through = t.last
	return nil
}

// record returns the message that logs the record that is due.
func (t *target) record(log eventlog.Log) *nats.Msg {
	return log.ServiceMessages(t.Run, tasklog.EventErased, t.due.Events, codec.MustMarshal(t.due))[0]
}

// count returns how many records the run has and how many other messages, and sets the filters.
func (t *target) count(ctx context.Context, log eventlog.Log) (messages, records uint64, err error) {
	s, err := log.JS.Stream(ctx, log.Name)
	if err != nil {
		return 0, 0, err
	}
	info, err := s.Info(ctx, jetstream.WithSubjectFilter(t.AllFilter()))
	if err != nil {
		return 0, 0, err
	}
	t.filters = nil
	for subject, n := range info.State.Subjects {
		if subject == t.ServiceSubject(tasklog.EventErased) {
			records = n
			continue
		}
		messages += n
		if strings.HasPrefix(subject, strings.TrimSuffix(t.ChainFilter(), "*")) {
			subject = t.ChainFilter()
		}
		if !slices.Contains(t.filters, subject) {
			t.filters = append(t.filters, subject)
		}
	}
	return messages, records, nil
}

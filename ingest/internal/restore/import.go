// Package restore adds the runs of a bundle to a log.
//
// Nothing is added unless the whole bundle verifies. A run that the log lacks, or has the start of, keeps
// its events and its chain byte for byte. Any other is merged as if its input were recorded again.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// patience is how long an import rides out a log that takes nothing.
const patience = time.Minute

// Import adds to the log whatever of a bundle it lacks. Nothing is added unless the whole bundle
// verifies, so it is first copied to a temporary file. Of the options, it uses none to change an
// event: it only notes which of them could not apply.
func Import(ctx context.Context, js jetstream.JetStream, input io.Reader, options decode.Options) (tally decode.Tally, err error) {
	staged, err := os.CreateTemp("", "tasklog-bundle-")
	if err != nil {
		return tally, err
	}
	defer staged.Close()
	_ = os.Remove(staged.Name()) // it stays readable, and no crash leaves it behind

	m := &importer{log: eventlog.Open(js), staged: staged, runs: map[eventlog.Run]*incoming{}}
	unredacted := 0
	summary, err := bundle.Read(io.TeeReader(input, staged), func(e *tasklog.Event) error {
		run := m.runs[eventlog.RunOf(e)]
		if run == nil {
			run = &incoming{Recording: &appender.Recording{Run: eventlog.RunOf(e), Opening: *e}}
			m.runs[run.Run] = run
			tally.Recordings = append(tally.Recordings, run.Recording)
		}
		if e.Type == tasklog.EventFrame && options.Redact != nil && !e.Redacted {
			if _, changed := options.Redact(e.Data); changed {
				unredacted++
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return decode.Tally{}, fmt.Errorf("nothing was imported: %w", err)
	case summary.ManifestOnly:
		return decode.Tally{}, errors.New("it is a manifest, which has no events; `tasklog verify --manifest` takes it")
	}
	if unredacted > 0 {
		tally.Notes = append(tally.Notes, fmt.Sprintf("a bundle is stored as it is, though redaction here would change %d of its frames", unredacted))
	}
	if len(options.Opened.Labels) > 0 {
		tally.Notes = append(tally.Notes, "the runs of a bundle keep the labels that they had")
	}
	m.heads = summary.Heads
	if err := m.run(ctx); err != nil {
		return decode.Tally{}, err
	}
	return tally, nil
}

type importer struct {
	log    eventlog.Log
	staged io.ReaderAt
	heads  []bundle.Head
	runs   map[eventlog.Run]*incoming
	// progressed is when the log last took something.
	progressed time.Time
}

// incoming is a run of the bundle, and what the log has of it.
type incoming struct {
	*appender.Recording
	position eventlog.Position
	// continues is true if the log's chain is the bundle's, or the start of it.
	continues bool
	// judged holds the ids of the service's events that the log has.
	judged map[string]bool
	// base is the ordinal at which the run stood before the import.
	base    uint64
	located bool
}

// each reads the staged bundle again.
func (m *importer) each(visit func(*incoming, *tasklog.Event) error) error {
	_, err := bundle.Read(io.NewSectionReader(m.staged, 0, math.MaxInt64), func(e *tasklog.Event) error { return visit(m.runs[eventlog.RunOf(e)], e) })
	return err
}

// run starts afresh after any failure, from wherever the log then turns out to stand.
func (m *importer) run(ctx context.Context) error {
	var delay backoff.Delay
	m.progressed = time.Now()
	for {
		b := newBatch(m.log.JS)
		err := m.locate(ctx, b)
		if err == nil {
			err = m.copy(ctx, b)
		}
		if err == nil {
			return m.merge(ctx)
		}
		if time.Since(m.progressed) >= appender.RetryTimeout(err, patience) || m.log.JS.Conn().IsClosed() || delay.Wait(ctx) != nil {
			return fmt.Errorf("import the bundle: %w", err)
		}
	}
}

// locate finds out what the log has of each run, and tells the batch what to expect.
func (m *importer) locate(ctx context.Context, b *batch) error {
	const runsPerRequest = 400
	partial := false
	for heads := range slices.Chunk(m.heads, runsPerRequest) {
		runs := make([]eventlog.Run, len(heads))
		for i := range heads {
			runs[i] = heads[i].Run
		}
		positions, err := protocol.Positions.CallOnce(ctx, m.log.JS.Conn(), runs)
		if err != nil || len(positions) != len(runs) {
			return fmt.Errorf("ask where the log stands: %w", cmp.Or(err, io.ErrUnexpectedEOF))
		}
		for i, position := range positions {
			run := m.runs[runs[i]]
			if !run.located {
				run.base, run.located = position.Ordinal, true
			}
			run.position = position
			run.continues = !position.Erased && (position.Ordinal == 0 || position.Chain == heads[i].Chain)
			partial = partial || position.Ordinal > 0 && position.Ordinal < heads[i].Events
			b.expected[run.ChainFilter()] = position.Seq
			if err := m.findJudged(ctx, run, b); err != nil {
				return err
			}
		}
	}
	if !partial {
		return nil
	}
	// A run of which the log has only the start continues if the bundle's chain passes through the log's head.
	return m.each(func(run *incoming, e *tasklog.Event) error {
		run.continues = run.continues || e.Chain == run.position.Chain
		return nil
	})
}

// findJudged notes which of the service's events about a run the log has, and tells the batch.
func (m *importer) findJudged(ctx context.Context, run *incoming, b *batch) error {
	run.judged = nil
	for seq := uint64(0); ; {
		msg, err := m.log.After(ctx, run.ServiceSubject("*"), seq)
		if errors.Is(err, stream.ErrNotFound) {
			break
		} else if err != nil {
			return err
		}
		if e, _ := new(eventlog.Assembler).Add(&msg); e != nil {
			if run.judged == nil {
				run.judged = map[string]bool{}
			}
			run.judged[e.ID] = true
		}
		seq, b.expected[msg.Subject] = msg.Seq, msg.Seq
	}
	return nil
}

// copy stores whole the events of the runs whose chains it can continue.
func (m *importer) copy(ctx context.Context, b *batch) error {
	for _, run := range m.runs {
		run.Result = appender.Result{}
		if run.position.Erased {
			run.Result.Err = appender.ErrErased
		}
	}
	err := m.each(func(run *incoming, e *tasklog.Event) error {
		switch {
		case !run.continues:
			return nil
		case e.Type != tasklog.EventFrame:
		case e.Ordinal <= run.base:
			run.Result.Known++
		default:
			run.Result.Stored++
		}
		if run.judged[e.ID] || !e.Type.FromService() && e.Ordinal <= run.position.Ordinal {
			return nil
		}
		if !b.fits(e) {
			if err := b.commit(ctx); err != nil {
				return err
			}
			m.progressed = time.Now()
		}
		b.add(e)
		return nil
	})
	if err != nil {
		return err
	}
	return b.commit(ctx)
}

package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// Import adds to the log whatever it lacks of a bundle. The bundle is read several times, and must verify
// before anything is added, so it is first copied to a temporary file.
//
// The options never change an event, because that would break its chain. The tally has a note for the
// redaction and for the labels if they could not be applied.
func Import(ctx context.Context, js jetstream.JetStream, input io.Reader, options decode.Options) (decode.Tally, error) {
	file, err := os.CreateTemp("", "tasklog-bundle-")
	if err != nil {
		return decode.Tally{}, err
	}
	defer file.Close()
	_ = os.Remove(file.Name()) // The open file stays readable, and no crash can leave it behind.

	im := &importer{log: eventlog.Open(js), file: file, runs: map[eventlog.Run]*bundleRun{}}
	tally, err := im.verify(io.TeeReader(input, file), options)
	if err != nil {
		return decode.Tally{}, err
	}
	if err := im.copyWithRetries(ctx); err != nil {
		return decode.Tally{}, fmt.Errorf("import the bundle: %w", err)
	}
	if err := im.merge(ctx); err != nil {
		return decode.Tally{}, err
	}
	return tally, nil
}

// importer holds the state of one call of [Import].
type importer struct {
	log eventlog.Log
	// file is the temporary copy of the bundle.
	file io.ReaderAt
	// heads says where each run's chain ends in the bundle, and runs has an entry for each of those runs.
	heads []bundle.Head
	runs  map[eventlog.Run]*bundleRun
	// lastProgress is when the log last took a batch, or when copying began.
	lastProgress time.Time
}

// bundleRun is a run of the bundle, and what the log has of it.
type bundleRun struct {
	*appender.Recording

	// position is where the run stood in the log at the start of the latest attempt to copy.
	position eventlog.Position
	// sameChain is true if the log's chain is the bundle's or the start of it, so that the run can be copied.
	sameChain bool
	// serviceEvents holds the ids of the service's events about the run that the log has. Such events are
	// outside the chain, so position does not cover them.
	serviceEvents map[string]bool

	// baseline is the run's ordinal in the log before the first attempt, and is valid if hasBaseline is true.
	// Frames are counted against it, so that those which a failed attempt stored still count as stored.
	baseline    uint64
	hasBaseline bool
}

// verify reads the whole bundle, checks it and learns its runs. The recordings in the tally that it returns
// get their results later, as the runs are stored.
func (im *importer) verify(input io.Reader, options decode.Options) (decode.Tally, error) {
	var tally decode.Tally
	unredacted := 0
	summary, err := bundle.Read(input, func(event *tasklog.Event) error {
		id := eventlog.RunOf(event)
		if im.runs[id] == nil {
			recording := &appender.Recording{Run: id, Opening: *event}
			im.runs[id] = &bundleRun{Recording: recording}
			tally.Recordings = append(tally.Recordings, recording)
		}
		if wouldRedact(options, event) {
			unredacted++
		}
		return nil
	})
	if err != nil {
		return decode.Tally{}, fmt.Errorf("nothing was imported: %w", err)
	}
	if summary.ManifestOnly {
		return decode.Tally{}, errors.New("it is a manifest, which has no events; `tasklog verify --manifest` takes it")
	}
	im.heads = summary.Heads

	if unredacted > 0 {
		note := fmt.Sprintf("a bundle is stored as it is, though redaction here would change %d of its frames", unredacted)
		tally.Notes = append(tally.Notes, note)
	}
	if len(options.Opened.Labels) > 0 {
		tally.Notes = append(tally.Notes, "the runs of a bundle keep the labels that they had")
	}
	return tally, nil
}

// wouldRedact reports whether an event is a frame that was not redacted, but would be with these options.
func wouldRedact(options decode.Options, event *tasklog.Event) bool {
	if options.Redact == nil || event.Type != tasklog.EventFrame || event.Redacted {
		return false
	}
	_, changed := options.Redact(registry.Dialect(event.Dialect), event.Data)
	return changed
}

// eachEvent reads the verified bundle again, and calls visit with each event and its run.
func (im *importer) eachEvent(visit func(*bundleRun, *tasklog.Event) error) error {
	fromStart := io.NewSectionReader(im.file, 0, math.MaxInt64)
	_, err := bundle.Read(fromStart, func(event *tasklog.Event) error {
		return visit(im.runs[eventlog.RunOf(event)], event)
	})
	return err
}

package ingest

import (
	"cmp"
	"context"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/restore"
	"github.com/tasklog-dev/tasklog/ingest/internal/spool"
)

// Import records saved output. It reads no faster than the log takes frames, rides out an outage of
// up to a minute, and returns once everything is stored.
//
// It also takes a spool, or a bundle from `tasklog export` if all of it verifies. Options do not change those events.
func Import(ctx context.Context, js jetstream.JetStream, input io.Reader, options Options) (Report, error) {
	decoding, err := options.forDecoder()
	if err != nil {
		return Report{}, err
	}
	importer := appender.NewImporter(ctx, js)
	reader := inputReader{
		sink:    importer,
		options: decoding,
		closed:  decode.CloseUnless(options.KeepOpen),
		restore: func(bundle io.Reader) (decode.Tally, error) { return restore.Import(ctx, js, bundle, decoding) },
	}
	tally, readErr := reader.read(input)
	storeErr := importer.Close()
	if err := cmp.Or(storeErr, readErr); err != nil {
		return Report{}, err
	}
	return singleInputReport(tally)
}

// Record records the output of an agent that is running, up to its end, and never makes it wait.
// While the log is unreachable, up to 16 MiB of frames wait in memory; past that the run shows a gap.
// At the end it waits up to 10 seconds for the log, and then fails with [ErrUndelivered].
//
// Frames without a time of their own get the time at which they arrived. Unless KeepOpen is set, it sends
// heartbeats, so that the run is marked lost if this process dies.
func Record(ctx context.Context, js jetstream.JetStream, input io.Reader, options Options) (Report, error) {
	decoding, err := options.forDecoder()
	if err != nil {
		return Report{}, err
	}
	decoding.Opened.Heartbeat = !options.KeepOpen
	decoding.Live = alwaysLive
	recorder := NewRecorder(Config{JetStream: js})
	sink := recorder.newSink(ctx, spool.SinkConfig{}, nil)
	reader := inputReader{sink: sink, options: decoding, closed: decode.CloseUnless(options.KeepOpen)}
	tally, readErr := reader.read(input)
	storeErr := recorder.closeSink(sink)
	if err := cmp.Or(storeErr, readErr); err != nil {
		return Report{}, err
	}
	return singleInputReport(tally)
}

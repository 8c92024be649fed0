// Package ingest records an agent's output in the log, on the caller's NATS connection.
//
// The format of an input is known by its content. Each frame is stored once and in order, however
// often and by whomever the input is recorded. A projector must be running on the log, because it
// tells recorders where their runs stand.
//
// Secrets are redacted before a frame leaves the process, as docs/redaction.md describes.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/redact"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// The errors that callers can act on. Test for them with errors.Is.
var (
	// ErrNoFrames means that the input holds no agent's frames. The message says what it held.
	ErrNoFrames = record.ErrNoFrames
	// ErrRewritten means that the input starts like a run in the log and then differs from it.
	// Nothing of that run was added.
	ErrRewritten = record.ErrRewritten
	// ErrUndelivered means that [Record] had to return before the log had taken everything.
	ErrUndelivered = record.ErrUndelivered
)

// Options describes an input. The zero value is ready to use.
type Options struct {
	// Name says where the input came from.
	Name string
	// Labels are put on each of its runs.
	Labels map[string]string
	// KeepOpen leaves the input's runs open at its end, for when more is to come.
	KeepOpen bool

	// Redact holds regular expressions for secrets of your own. If one has groups, only they are replaced.
	Redact []string
	// Env is the agent's environment, in the form of [os.Environ]. The values of variables that look
	// secret are redacted, both these and those of this process.
	Env []string
	// NoRedact stores well-known kinds of secret, and those of the environment, as they are.
	NoRedact bool
	// OmitContent leaves prompts and results out.
	OmitContent bool
}

// Report is what an input held.
type Report struct {
	// Runs holds the ids of its runs. Pruned ones are left out, and are not recorded again.
	Runs []string
	// Stored counts the frames that were new to the log, and Known those that it had.
	Stored, Known int
	// Skipped counts the frames that say nothing of tasks, and the lines that are not frames.
	Skipped int
	// Unusable counts the lines that are broken or past a limit, and Notes describes the first few.
	Unusable int
	Notes    []string
}

// Import records saved output. It reads no faster than the log takes frames, rides out an outage of
// up to a minute, and returns once everything is stored.
//
// It also takes a bundle from `tasklog export`, if all of it verifies. Options do not change those events.
func Import(ctx context.Context, js jetstream.JetStream, input io.Reader, options Options) (Report, error) {
	saved, err := options.forRecorder()
	if err != nil {
		return Report{}, err
	}
	saved.Bundle = func(input io.Reader) (record.Tally, error) { return bundle.Import(ctx, js, input, saved) }
	importer := record.NewImporter(ctx, js)
	tally, err := record.Input(importer, input, saved, record.CloseUnless(options.KeepOpen))
	if err = cmp.Or(importer.Close(), err); err != nil {
		return Report{}, err
	}
	return report(&tally)
}

// Record records the output of an agent that is running, up to its end, and never makes it wait.
// While the log is away, up to 16 MiB of frames wait in memory; past that the run shows a gap.
// At the end it waits up to 10 seconds for the log.
//
// Frames without a time of their own get that of their arrival. Unless KeepOpen is set, it sends
// heartbeats, so that the run is marked lost if this process dies.
func Record(ctx context.Context, js jetstream.JetStream, input io.Reader, options Options) (Report, error) {
	live, err := options.forRecorder()
	if err != nil {
		return Report{}, err
	}
	outbox := record.NewSpoolingSink(ctx, record.OutboxConfig{
		Connect: func(context.Context) (jetstream.JetStream, error) { return js, nil },
	})
	live.Opened.Heartbeat = !options.KeepOpen
	live.Live = func() bool { return true }
	tally, err := record.Input(outbox, input, live, record.CloseUnless(options.KeepOpen))
	if err = cmp.Or(outbox.Close(10*time.Second), err); err != nil {
		return Report{}, err
	}
	return report(&tally)
}

func (o Options) forRecorder() (record.Options, error) {
	redactor, err := redact.New(redact.Config{
		KeepSecrets: o.NoRedact, Environ: slices.Concat(os.Environ(), o.Env), Patterns: o.Redact, OmitContent: o.OmitContent,
	})
	if err != nil {
		return record.Options{}, err
	}
	return record.Options{Opened: stored.Opened{Input: o.Name, Labels: redactor.Labels(o.Labels)}, Redact: redactor.Frame}, nil
}

func report(tally *record.Tally) (Report, error) {
	r := Report{Skipped: tally.Other + tally.Text, Unusable: tally.Broken + tally.Refused, Notes: tally.Notes}
	err := tally.NoFrames()
	for _, recording := range tally.Recordings {
		result := recording.Result
		if errors.Is(result.Err, record.ErrErased) {
			continue
		}
		r.Runs = append(r.Runs, recording.ID)
		r.Stored += result.Stored
		r.Known += result.Known
		err = cmp.Or(err, result.Err)
	}
	return r, err
}

package main

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// postSettings says how a service records the frames that are posted to it. The zero value has the default redaction.
type postSettings struct {
	options ingest.Options
	// invalid is what is wrong with the options, or nil.
	invalid error
}

// read takes the settings from the flags and the environment, and fails if they are not valid.
//
// A daemon on demand has the environment of whichever command happened to start it. It therefore takes only the
// settings that redact more, and if those are not valid it still serves, and only refuses posts.
func (s *postSettings) read(cmd *cobra.Command, onDemand bool) error {
	s.invalid = readRedaction(cmd, &s.options, ingest.Options{})
	if s.invalid == nil {
		_, s.invalid = ingest.NewPoster(nil, s.options)
	}
	if onDemand {
		s.options.NoRedact = false
		return nil
	}
	if s.invalid != nil {
		return exitf(exitUsage, "%w", s.invalid)
	}
	return nil
}

// recordFunc returns the function with which the HTTP API records. If home is not empty, the redaction in its
// settings file applies too.
func (s postSettings) recordFunc(js jetstream.JetStream, home daemon.Home) func(context.Context, io.Reader) ([]string, error) {
	recorder := &postRecorder{settings: s, js: js, home: home}
	return recorder.record
}

// postRecorder records posts. It is safe for concurrent use.
//
// It reads the settings file for each post, so that a pattern holds from the moment that it is saved. The file is
// small. Compiling the patterns costs more, and is done again only when they have changed.
type postRecorder struct {
	settings postSettings
	js       jetstream.JetStream
	home     daemon.Home

	mu sync.Mutex
	// poster was made with posterOptions. It is nil before the first post.
	poster        *ingest.Poster
	posterOptions ingest.Options
}

func (r *postRecorder) record(ctx context.Context, lines io.Reader) ([]string, error) {
	poster, err := r.currentPoster()
	if err != nil {
		return nil, protocol.ErrFailed.Withf("the daemon stores no posts, because it cannot redact them: %v. Mend that, and run `tasklog down`", err)
	}
	return poster.PostLines(ctx, lines)
}

func (r *postRecorder) currentPoster() (*ingest.Poster, error) {
	options, err := r.currentOptions()
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	isCurrent := r.poster != nil && reflect.DeepEqual(options, r.posterOptions)
	if isCurrent {
		return r.poster, nil
	}
	poster, err := ingest.NewPoster(r.js, options)
	if err != nil {
		return nil, err
	}
	r.poster = poster
	r.posterOptions = options
	return poster, nil
}

// currentOptions merges the service's own redaction with that of the settings file.
func (r *postRecorder) currentOptions() (ingest.Options, error) {
	if r.settings.invalid != nil {
		return ingest.Options{}, r.settings.invalid
	}
	file, _, err := config.Load(r.home)
	if err != nil {
		return ingest.Options{}, err
	}
	own := r.settings.options
	return ingest.Options{
		Name:        "http",
		Redact:      slices.Concat(file.Redaction.Patterns, own.Redact),
		OmitContent: file.Redaction.OmitContent || own.OmitContent,
		NoRedact:    file.Redaction.NoRedact || own.NoRedact,
	}, nil
}

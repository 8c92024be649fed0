package main

import (
	"cmp"
	"context"
	"io"
	"reflect"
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
// settings file applies too, as the file is at the time of each post.
func (s postSettings) recordFunc(js jetstream.JetStream, home daemon.Home) func(context.Context, io.Reader) ([]string, error) {
	var mu sync.Mutex
	var poster *ingest.Poster
	var posterOptions ingest.Options
	currentPoster := func() (*ingest.Poster, error) {
		file, _, err := config.Load(home)
		if err := cmp.Or(s.invalid, err); err != nil {
			return nil, err
		}
		options := file.Options()
		options.Name = "http"
		options.Labels = nil
		options.Redact = append(options.Redact, s.options.Redact...)
		options.OmitContent = options.OmitContent || s.options.OmitContent
		options.NoRedact = options.NoRedact || s.options.NoRedact
		mu.Lock()
		defer mu.Unlock()
		if poster == nil || !reflect.DeepEqual(options, posterOptions) {
			posterOptions = options
			poster, err = ingest.NewPoster(js, options)
		}
		return poster, err
	}
	return func(ctx context.Context, lines io.Reader) ([]string, error) {
		poster, err := currentPoster()
		if err != nil {
			return nil, protocol.ErrFailed.Withf("the daemon stores no posts, because it cannot redact them: %v. Mend that, and run `tasklog down`", err)
		}
		return poster.PostLines(ctx, lines)
	}
}

package main

import (
	"cmp"
	"context"
	"io"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/ingest"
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
	s.invalid = readRedaction(cmd, &s.options)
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

// recordFunc returns the function with which the HTTP API records.
func (s postSettings) recordFunc(js jetstream.JetStream) func(context.Context, io.Reader) ([]string, error) {
	s.options.Name = "http"
	poster, err := ingest.NewPoster(js, s.options)
	if err := cmp.Or(s.invalid, err); err != nil {
		return func(context.Context, io.Reader) ([]string, error) {
			return nil, protocol.ErrFailed.Withf("the daemon stores no posts, because it cannot redact them: %v. Mend that, and run `tasklog down`", err)
		}
	}
	return poster.PostLines
}

package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// bundleConnectTimeout is how long a bundle on standard input waits for the log. Unlike an agent's
// output it is not spooled, because it can be given again.
const bundleConnectTimeout = 15 * time.Second

// bundleImporter returns what `ingest` does with an input that turns out to be a bundle.
func (a *app) bundleImporter(ctx context.Context, options record.Options) func(io.Reader) (record.Tally, error) {
	return func(input io.Reader) (record.Tally, error) {
		// For standard input, the link is being opened in the background.
		a.link.EnableRestart()
		connecting, cancel := context.WithTimeout(ctx, bundleConnectTimeout)
		defer cancel()
		var backoff stream.Backoff
		for !a.link.IsOpen() {
			if backoff.Wait(connecting) != nil {
				return record.Tally{}, fmt.Errorf("nothing was imported: %s cannot be reached", a.link.Name())
			}
		}
		return bundle.Import(ctx, a.link.JS, input, options)
	}
}

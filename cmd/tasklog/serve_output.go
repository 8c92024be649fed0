package main

import (
	"slices"

	"github.com/tasklog-dev/tasklog/api/httpapi"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/daemon"
)

// outputConfig lets the HTTP API serve this user's output files. It always redacts well-known secrets, and also
// the given patterns and those of the settings file, as the file is at the time of each request.
func outputConfig(home daemon.Home, patterns []string) *httpapi.OutputConfig {
	redact := func(before, excerpt, after string) (string, error) {
		file, _, err := config.Load(home)
		if err != nil {
			return "", err
		}
		options := ingest.Options{Redact: slices.Concat(file.Options().Redact, patterns)}
		return options.RedactExcerpt(before, excerpt, after)
	}
	return &httpapi.OutputConfig{Dir: string(home), Redact: redact}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tasklog-dev/tasklog/internal/follow/claude"
	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/terminal"
)

// pipePatience is how long `ingest -` waits, after its input has ended, for a log that takes nothing.
const pipePatience = 5 * time.Second

type ingestOptions struct {
	record   record.Options
	keepOpen bool
	quiet    bool
	asJSON   bool
}

func (a *app) ingestCommand() *cobra.Command {
	var o ingestOptions
	cmd := &cobra.Command{
		Use:   "ingest [FILE|DIR|-]...",
		Short: "Record saved or piped output of an agent",
		Long: "Record saved or piped output of an agent, or a bundle. The format is known by its content.\n" +
			"The same input twice adds nothing, and a file that has grown adds only its tail.\n" +
			"Claude Code's config folder gives every past session, and those still running are left open.",
		Example: `  tasklog ingest examples/release-workflow.jsonl
  tasklog ingest --label ci=nightly logs/
  tasklog ingest ~/.claude
  claude -p "Release it" --output-format stream-json --verbose | tasklog ingest -`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if file, ok := a.stdin.(*os.File); len(paths) == 0 && ok && term.IsTerminal(int(file.Fd())) {
				return exitf(exitUsage, "name a file or a folder, or pipe an agent's output in")
			}
			if len(paths) == 0 {
				paths = []string{"-"}
			}
			return a.ingest(cmd.Context(), paths, o)
		},
	}
	a.addRecordFlags(cmd, &o.record)
	cmd.Flags().BoolVar(&o.keepOpen, "keep-open", false, "leave the runs open at the end of the input, because more is to come")
	cmd.Flags().BoolVarP(&o.quiet, "quiet", "q", false, "print only warnings and errors")
	addJSONFlag(cmd, &o.asJSON)
	return cmd
}

func (a *app) ingest(ctx context.Context, paths []string, o ingestOptions) error {
	o.record.Bundle = a.bundleImporter(ctx, o.record)
	var roots []string
	for _, path := range paths {
		if path != "-" {
			roots = append(roots, claude.Projects(path))
		}
	}
	files, err := record.ListFiles(roots)
	if err != nil {
		return err
	}
	piped := slices.Contains(paths, "-")
	if !piped && len(files) == 0 {
		return fmt.Errorf("there are no files in %s", strings.Join(paths, ", "))
	}
	var inputs []*record.File
	if piped {
		stdin, err := a.ingestPipe(ctx, o)
		if err != nil {
			return err
		}
		inputs = append(inputs, stdin)
	}
	var onDisk claude.Outcome
	sessions, files := claude.Group(files)
	if len(files)+len(sessions) > 0 {
		if onDisk, err = a.ingestFiles(ctx, files, sessions, o); err != nil {
			return err
		}
	}
	return a.reportIngest(ctx, newIngestReport(append(inputs, files...), onDisk), o)
}

// byteCount counts what is written to it, for a progress bar.
type byteCount struct{ atomic.Uint64 }

func (c *byteCount) Write(data []byte) (int, error) {
	c.Add(uint64(len(data)))
	return len(data), nil
}

func (a *app) ingestFiles(ctx context.Context, files []*record.File, sessions []*claude.Session, o ingestOptions) (claude.Outcome, error) {
	importerHeadroom.pace()
	a.link.EnableRestart()
	if !a.link.IsOpen() {
		if _, err := a.connect(ctx); err != nil {
			return claude.Outcome{}, err
		}
	}
	var read byteCount
	var total uint64
	for _, file := range files {
		total += uint64(file.Size)
	}
	for _, session := range sessions {
		total += uint64(session.Size())
	}
	reader := a.claudeReader(o.record, o.keepOpen)
	if !o.quiet {
		defer a.messages.ShowProgress(func() terminal.Progress {
			return terminal.Progress{Label: "Recording", Done: read.Load() + reader.Done.Load(), Total: total, Bytes: true}
		})()
	}
	importer := record.NewImporter(ctx, a.link.JS)
	err := record.ImportFiles(importer, files, o.record, o.keepOpen, &read)
	if err = cmp.Or(importer.Close(), err); err != nil || len(sessions) == 0 {
		return claude.Outcome{}, err
	}
	return reader.Backfill(ctx, sessions)
}

// ingestPipe records standard input, which may be an agent that is running and must not be held up.
func (a *app) ingestPipe(ctx context.Context, o ingestOptions) (*record.File, error) {
	if err := a.configure(); err != nil {
		return nil, err
	}
	outbox := a.outbox(ctx, record.OutboxConfig{Patient: true}, nil)

	// An interrupt reaches the agent too, so its last words are waited for, and then the run is closed.
	interrupted, stop := untilInterrupted(ctx)
	defer stop()
	reader, writer := io.Pipe()
	pipe := &record.Pipe{Reader: a.stdin}
	go func() {
		_, err := io.Copy(writer, pipe)
		writer.CloseWithError(err)
	}()
	context.AfterFunc(interrupted, func() { time.AfterFunc(time.Second, func() { writer.Close() }) })

	o.record.Live, o.record.Opened.Input, o.record.Opened.Heartbeat = pipe.Live, "stdin", !o.keepOpen
	stdin := &record.File{Path: "standard input"}
	stdin.Tally, stdin.Err = record.Input(outbox, reader, o.record, record.CloseUnless(o.keepOpen))
	a.link.EnableRestart()
	err := outbox.Close(pipePatience)
	if errors.Is(err, record.ErrSpooled) {
		// Nothing is lost, so a pipeline has no reason to fail.
		return nil, exitf(0, "%w", err)
	}
	return stdin, err
}

// Package demo plays recordings of Claude Code as if their agents were running now.
//
// The recordings are of the real Claude Code 2.1.328, talking to a scripted stand-in for the model. Each
// NAME.jsonl.gz is its output, and NAME.times says when each line came, in milliseconds since 1970.
package demo

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/backoff"
)

// Workflow is the agent's id of the large workflow, on which the demo opens the page.
const Workflow = "wqr09wg31"

var recordingNames = []string{"workflow-large", "workflow-retry", "agent-nested", "bash-fail"}

// The recordings name output files, but do not hold them. The demo writes that of the shell that fails: what its
// command prints, and the line that Claude Code adds.
const (
	failedShellFile   = "byq3wopp0.output"
	failedShellOutput = "FAIL parser_test\n\n[exited with code 1]\n"
)

// Play records all recordings into a log side by side, each at its own pace, and puts their output files in dir.
// It returns when they or ctx have ended.
func Play(ctx context.Context, js jetstream.JetStream, dir string) error {
	outputPath := filepath.Join(dir, failedShellFile)
	if err := os.WriteFile(outputPath, []byte(failedShellOutput), 0o600); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range recordingNames {
		group.Go(func() error {
			loaded, err := load(name, time.Now())
			if err != nil {
				return err
			}
			loaded.moveFile(outputPath)
			_, err = ingest.Record(ctx, js, &player{ctx: ctx, recording: loaded}, ingest.Options{Name: name})
			return err
		})
	}
	return group.Wait()
}

// player is a reader that yields each frame of a recording when it is due. It reports EOF once ctx has ended.
type player struct {
	ctx       context.Context
	recording recording
	// next is the index of the first frame that has not been due yet.
	next int
	// unread is what remains of the frame before that.
	unread []byte
}

func (p *player) Read(buffer []byte) (int, error) {
	if len(p.unread) == 0 {
		frame, err := p.awaitFrame()
		if err != nil {
			return 0, err
		}
		p.unread = frame
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// awaitFrame waits until the next frame is due, and returns it with its times shifted.
func (p *player) awaitFrame() ([]byte, error) {
	if p.next == len(p.recording.frames) {
		return nil, io.EOF
	}
	due := p.recording.times[p.next].Add(p.recording.offset)
	if err := backoff.Sleep(p.ctx, time.Until(due)); err != nil {
		return nil, io.EOF
	}
	frame := p.recording.frames[p.next]
	p.next++
	return shift(frame, p.recording.offset), nil
}

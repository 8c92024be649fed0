// Package demo plays recordings of Claude Code as if their agents were running now.
//
// They are of the real Claude Code 2.1.328, talking to a scripted stand-in for the model. Each
// NAME.jsonl.gz is its output, and NAME.times says when each line came, in milliseconds since 1970.
package demo

import (
	"bytes"
	"compress/gzip"
	"context"
	"embed"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/ingest"
)

// Workflow is the agent's id of the task that is most worth watching.
const Workflow = "wqr09wg31"

//go:embed recordings
var recordings embed.FS

// Play records the recordings side by side, each at its own pace. It returns when they or ctx have ended.
func Play(ctx context.Context, js jetstream.JetStream) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range []string{"workflow-large", "workflow-retry", "agent-nested", "bash-fail"} {
		group.Go(func() error {
			r, err := load(name, time.Now())
			if err == nil {
				_, err = ingest.Record(ctx, js, &player{ctx: ctx, recording: r}, ingest.Options{Name: name})
			}
			return err
		})
	}
	return group.Wait()
}

// recording is frames with the times at which they came, and how much later they are to come now.
type recording struct {
	frames [][]byte
	stamps []string
	later  time.Duration
}

// load returns a recording, moved in time so that its first task starts at start.
func load(name string, start time.Time) (r recording, _ error) {
	times, err := recordings.ReadFile("recordings/" + name + ".times")
	if err != nil {
		return r, err
	}
	text, err := unzip("recordings/" + name + ".jsonl.gz")
	if err != nil {
		return r, err
	}
	frames, stamps := slices.Collect(bytes.Lines(text)), strings.Fields(string(times))
	first := slices.IndexFunc(frames, func(frame []byte) bool { return bytes.Contains(frame, []byte(`"subtype":"task_started"`)) })
	if first < 0 || len(frames) != len(stamps) {
		return r, fmt.Errorf("recording %s needs a task, and one time for each frame", name)
	}
	return recording{frames, stamps, start.Sub(fromMillis(stamps[first]))}, nil
}

func unzip(path string) ([]byte, error) {
	zipped, err := recordings.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}

func fromMillis(digits string) time.Time {
	ms, _ := strconv.ParseInt(digits, 10, 64) // callers pass only digits
	return time.UnixMilli(ms)
}

// shift moves the times in a frame: the values that are milliseconds since 1970, or timestamps.
func shift(frame []byte, by time.Duration) []byte {
	const layout = `":"2006-01-02T15:04:05.000Z"`
	times := regexp.MustCompile(`":(\d{13}\b|"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z")`)
	return times.ReplaceAllFunc(frame, func(value []byte) []byte {
		if at, err := time.Parse(layout, string(value)); err == nil {
			return at.Add(by).AppendFormat(nil, layout)
		}
		return fmt.Appendf(nil, `":%d`, fromMillis(string(value[2:])).Add(by).UnixMilli())
	})
}

// player gives out each frame when it is due.
type player struct {
	ctx context.Context
	recording
	unread []byte
}

func (p *player) Read(buffer []byte) (int, error) {
	if len(p.unread) == 0 {
		if len(p.frames) == 0 {
			return 0, io.EOF
		}
		select {
		case <-p.ctx.Done():
			return 0, io.EOF
		case <-time.After(time.Until(fromMillis(p.stamps[0]).Add(p.later))):
		}
		p.unread = shift(p.frames[0], p.later)
		p.frames, p.stamps = p.frames[1:], p.stamps[1:]
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

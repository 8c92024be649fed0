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
			lines, err := load(name, time.Now())
			if err == nil {
				_, err = ingest.Record(ctx, js, &player{ctx, lines}, ingest.Options{Name: name})
			}
			return err
		})
	}
	return group.Wait()
}

// line is a frame, and when it is due.
type line struct {
	due  time.Time
	text []byte
}

// load returns a recording, moved in time so that its first task starts at start.
func load(name string, start time.Time) ([]line, error) {
	times, err := recordings.ReadFile("recordings/" + name + ".times")
	if err != nil {
		return nil, err
	}
	text, err := unzip("recordings/" + name + ".jsonl.gz")
	if err != nil {
		return nil, err
	}
	frames, stamps := slices.Collect(bytes.Lines(text)), strings.Fields(string(times))
	first := slices.IndexFunc(frames, func(frame []byte) bool { return bytes.Contains(frame, []byte(`"subtype":"task_started"`)) })
	if first < 0 || len(frames) != len(stamps) {
		return nil, fmt.Errorf("recording %s needs a task, and one time for each frame", name)
	}
	by := start.Sub(fromMillis(stamps[first]))
	lines := make([]line, len(frames))
	for i, frame := range frames {
		lines[i] = line{fromMillis(stamps[i]).Add(by), shift(frame, by)}
	}
	return lines, nil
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

// player gives out each line when it is due.
type player struct {
	ctx   context.Context
	lines []line
}

func (p *player) Read(buffer []byte) (int, error) {
	if len(p.lines) == 0 {
		return 0, io.EOF
	}
	next := &p.lines[0]
	select {
	case <-p.ctx.Done():
		return 0, io.EOF
	case <-time.After(time.Until(next.due)):
	}
	n := copy(buffer, next.text)
	if next.text = next.text[n:]; len(next.text) == 0 {
		p.lines = p.lines[1:]
	}
	return n, nil
}

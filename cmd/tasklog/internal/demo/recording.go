package demo

import (
	"bytes"
	"compress/gzip"
	"embed"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

//go:embed recordings
var recordings embed.FS

// recording is the output of one agent.
type recording struct {
	frames [][]byte
	// times says when each frame was recorded. It is as long as frames.
	times []time.Time
	// offset is how much later than that the frames are played.
	offset time.Duration
}

// load returns a recording, with the offset that makes its first task start at start.
func load(name string, start time.Time) (recording, error) {
	times, err := readTimes("recordings/" + name + ".times")
	if err != nil {
		return recording{}, err
	}
	output, err := readGzip("recordings/" + name + ".jsonl.gz")
	if err != nil {
		return recording{}, err
	}
	frames := slices.Collect(bytes.Lines(output))
	firstTask := slices.IndexFunc(frames, startsTask)
	if firstTask < 0 || len(frames) != len(times) {
		return recording{}, fmt.Errorf("recording %s needs a task, and one time for each frame", name)
	}
	return recording{frames: frames, times: times, offset: start.Sub(times[firstTask])}, nil
}

// moveFile makes the frames give this path for the file that has its name.
func (r *recording) moveFile(path string) {
	oldPath := regexp.MustCompile(`/[\w/-]+/` + regexp.QuoteMeta(filepath.Base(path)))
	quoted := wire.Quote(path)
	for i, frame := range r.frames {
		r.frames[i] = oldPath.ReplaceAllLiteral(frame, []byte(quoted[1:len(quoted)-1]))
	}
}

func startsTask(frame []byte) bool { return bytes.Contains(frame, []byte(`"subtype":"task_started"`)) }

func readTimes(path string) ([]time.Time, error) {
	text, err := recordings.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var times []time.Time
	for digits := range strings.FieldsSeq(string(text)) {
		times = append(times, fromMillis(digits))
	}
	return times, nil
}

func readGzip(path string) ([]byte, error) {
	compressed, err := recordings.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func fromMillis(digits string) time.Time {
	millis, _ := strconv.ParseInt(digits, 10, 64) // callers pass only digits
	return time.UnixMilli(millis)
}

// keyEnd is what precedes a value in compact JSON. Requiring it leaves times inside text alone.
const keyEnd = `":`

// timeValues matches keyEnd and a value that is either milliseconds since 1970 or a timestamp.
var timeValues = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(keyEnd + `(\d{13}\b|"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z")`)
})

// shift returns a frame with offset added to each value that is a time.
func shift(frame []byte, offset time.Duration) []byte {
	const timestampLayout = keyEnd + `"2006-01-02T15:04:05.000Z"`
	return timeValues().ReplaceAllFunc(frame, func(match []byte) []byte {
		if at, err := time.Parse(timestampLayout, string(match)); err == nil {
			return at.Add(offset).AppendFormat(nil, timestampLayout)
		}
		at := fromMillis(string(match[len(keyEnd):]))
		return fmt.Appendf(nil, "%s%d", keyEnd, at.Add(offset).UnixMilli())
	})
}

package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/codec"
	"github.com/tasklog-dev/tasklog/internal/eventlog"
	"github.com/tasklog-dev/tasklog/internal/frames"
	"github.com/tasklog-dev/tasklog/internal/stored"
)

// A spool is a file of JSON lines: a header, then each recording before its steps.
// Its owner holds a lock on it for as long as it lives.

const (
	spoolFormat = 1
	spoolSuffix = ".spool"
	// spoolMagic is how every spool starts.
	spoolMagic = `{"tasklog":"spool"`
	// maxSpoolLine fits a step with the largest frame and the frames held back for it.
	maxSpoolLine = 2 * frames.MaxSize
)

type spoolHeader struct {
	Tasklog string `json:"tasklog"`
	Format  int    `json:"format"`
	// Log names the log that the steps are meant for.
	Log string `json:"log"`
}

type spoolLine struct {
	Recording *Recording `json:"recording,omitempty"`
	Run       string     `json:"run,omitempty"`
	Step      *Step      `json:"step,omitempty"`
}

// spool is the writing end of a spool, and a queue of the steps in it.
type spool struct {
	file *os.File
	lock *flock.Flock
	path string
	log  string
	// recordings holds those that the file declares, by run.
	recordings map[string]*Recording
	// The steps before the offset delivered are in the log.
	delivered, size int64
}

func createSpool(dir, log string) (*spool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// It gets its name only once it is locked, so that nobody takes it for abandoned.
	file, err := os.CreateTemp(dir, "new-*")
	if err != nil {
		return nil, err
	}
	s := &spool{file: file, lock: flock.New(file.Name()), log: log, recordings: map[string]*Recording{}}
	s.path = filepath.Join(dir, ulid.Make().String()+spoolSuffix)
	if err = s.lock.Lock(); err == nil {
		err = os.Rename(file.Name(), s.path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()), s.lock.Close(), file.Close())
	}
	return s, nil
}

func (s *spool) backlog() int64 { return s.size - s.delivered }

// write appends a step, whole or not at all. It does not sync: a spool outlives its process, and
// a power cut only as well as the file system lets it.
func (s *spool) write(step Step) error {
	var lines [][]byte
	if s.size == 0 {
		lines = append(lines, codec.MustMarshal(spoolHeader{"spool", spoolFormat, s.log}))
	}
	if s.recordings[step.Of.ID] != step.Of {
		declared := &Recording{Run: step.Of.Run, Opening: step.Of.Opening, Heartbeat: step.Of.Heartbeat}
		lines = append(lines, codec.MustMarshal(spoolLine{Recording: declared}))
	}
	line, err := codec.Marshal(spoolLine{Run: step.Of.ID, Step: &step})
	if err != nil {
		return err
	}
	data := bytes.Join(append(lines, line, nil), []byte("\n"))
	if _, err := s.file.WriteAt(data, s.size); err != nil {
		return errors.Join(err, s.file.Truncate(s.size))
	}
	s.size += int64(len(data))
	s.recordings[step.Of.ID] = step.Of
	return nil
}

// read returns the steps between two offsets, up to about a number of bytes, and where they end.
// It may run while the spool is being written. The steps still lack their recordings.
func (s *spool) read(from, to int64, limit int) (lines []spoolLine, end int64, err error) {
	reader := bufio.NewReader(io.NewSectionReader(s.file, from, to-from))
	for end = from; end < to && end-from < int64(limit); {
		text, err := reader.ReadBytes('\n')
		var line spoolLine
		if err == nil {
			err = codec.Unmarshal(text, &line)
		}
		if err != nil {
			return nil, to, fmt.Errorf("read %s: %w", s.path, err)
		}
		if end += int64(len(text)); line.Step != nil {
			lines = append(lines, line)
		}
	}
	return lines, end, nil
}

// deliveredUpTo notes progress. A spool with nothing left to deliver starts again from empty.
func (s *spool) deliveredUpTo(offset int64) {
	if s.delivered = offset; offset == s.size && s.file.Truncate(0) == nil {
		s.delivered, s.size = 0, 0
		clear(s.recordings)
	}
}

// close removes the spool if everything in it was delivered.
func (s *spool) close() error {
	var err error
	if s.backlog() == 0 {
		err = os.Remove(s.path)
	} else {
		err = s.file.Sync()
	}
	return errors.Join(err, s.file.Close(), s.lock.Close())
}

var errOtherLog = errors.New("the spool is meant for another log")

// replaySpool gives a spool's steps to sink. If log is not empty, the spool must be meant for it.
func replaySpool(text io.Reader, log string, sink Sink, tally *Tally) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxSpoolLine)
	var header spoolHeader
	if !lines.Scan() {
		return lines.Err()
	}
	if codec.Unmarshal(lines.Bytes(), &header) != nil {
		if lines.Scan() {
			return errors.New("the first line of the spool is damaged")
		}
		return lines.Err() // its owner died before it had written a whole line
	}
	if header.Format != spoolFormat {
		return fmt.Errorf("the spool has format %d, and this tasklog reads format %d; upgrade tasklog", header.Format, spoolFormat)
	}
	if log != "" && header.Log != log {
		return errOtherLog
	}
	recordings := map[string]*Recording{}
	for number := 2; lines.Scan(); number++ {
		var line spoolLine
		switch err := codec.Unmarshal(lines.Bytes(), &line); {
		case len(bytes.TrimSpace(lines.Bytes())) == 0:
		case err == nil && line.Recording != nil && line.Recording.owns(line.Recording.Opening):
			recordings[line.Recording.ID] = line.Recording
			tally.addRecording(line.Recording)
		case err == nil && line.Step != nil && recordings[line.Run].ownsStep(line.Step):
			line.Step.Of = recordings[line.Run]
			if err := sink.Put(*line.Step); err != nil {
				return err
			}
		default:
			tally.Broken++
			tally.note("line %d is not a step of a spool; it may have been cut short", number)
		}
	}
	return lines.Err()
}

// ownsStep reports whether a step read from a file is one that the recording could have made.
func (r *Recording) ownsStep(step *Step) bool {
	return r != nil && r.owns(step.Events...) && len(step.Events) <= maxStepEvents &&
		(step.Last || len(step.Events) == 0 || step.Input.Position > 0)
}

const maxStepEvents = 900

func (r *Recording) owns(events ...tasklog.Event) bool {
	for _, e := range events {
		if (eventlog.Run{Session: e.Session, ID: e.Run}) != r.Run || e.Type.FromService() || len(e.Task) > stored.MaxID || e.Data == nil {
			return false
		}
	}
	return r.Session != "" && len(r.Session) <= stored.MaxID && len(r.ID) <= stored.MaxID
}

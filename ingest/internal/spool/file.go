package spool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// A spool is a file of JSON lines: a header, then each recording before its steps.
// Each line ends in a checksum. Its owner holds a lock on it for as long as it lives.

const (
	spoolFormat = 1
	spoolSuffix = ".spool"
	// damagedSuffix marks a spool that was set aside, with what could be read of it delivered.
	damagedSuffix = ".damaged"
	// Magic is how every spool starts.
	Magic = `{"tasklog":"spool"`
	// maxSpoolLine fits a step with the largest frame and the frames held back for it.
	maxSpoolLine = 2 * frames.MaxSize
)

type spoolHeader struct {
	Tasklog string `json:"tasklog"`
	Format  int    `json:"format"`
	// Log names the log that the steps are meant for.
	Log string `json:"log"`
	// Sums is true if every line has a checksum. The first release wrote none, and passes over them.
	Sums bool `json:"sums,omitzero"`
}

type spoolLine struct {
	Recording *appender.Recording `json:"recording,omitempty"`
	Run       string              `json:"run,omitempty"`
	Step      *appender.Step      `json:"step,omitzero"`
}

// queueFile is the writing end of a spool, and a queue of the steps in it.
type queueFile struct {
	file *os.File
	lock *flock.Flock
	path string
	log  string
	// recordings holds those that the file declares, by run.
	recordings map[string]*appender.Recording
	// The steps before the offset delivered are in the log.
	delivered, size int64
}

func createSpool(dir, log string) (*queueFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// It gets its name only once it is locked, so that nobody takes it for abandoned.
	file, err := os.CreateTemp(dir, "new-*")
	if err != nil {
		return nil, err
	}
	s := &queueFile{file: file, lock: flock.New(file.Name()), log: log, recordings: map[string]*appender.Recording{}}
	s.path = filepath.Join(dir, ulid.Make().String()+spoolSuffix)
	if err = s.lock.Lock(); err == nil {
		err = os.Rename(file.Name(), s.path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()), s.lock.Close(), file.Close())
	}
	return s, nil
}

func (s *queueFile) backlog() int64 { return s.size - s.delivered }

// write appends a step, whole or not at all. It does not sync: a spool outlives its process, and
// a power cut only as well as the file system lets it.
func (s *queueFile) write(step appender.Step) error {
	var lines [][]byte
	if s.size == 0 {
		lines = append(lines, codec.MustMarshal(spoolHeader{"spool", spoolFormat, s.log, true}))
	}
	if s.recordings[step.Recording.ID] != step.Recording {
		declared := &appender.Recording{Run: step.Recording.Run, Opening: step.Recording.Opening, Heartbeat: step.Recording.Heartbeat}
		lines = append(lines, codec.MustMarshal(spoolLine{Recording: declared}))
	}
	line, err := codec.Marshal(spoolLine{Run: step.Recording.ID, Step: &step})
	if err != nil {
		return err
	}
	var data []byte
	for _, object := range append(lines, line) {
		data = append(append(data, codec.AppendChecksum(object)...), '\n')
	}
	if _, err := s.file.WriteAt(data, s.size); err != nil {
		return errors.Join(err, s.file.Truncate(s.size))
	}
	s.size += int64(len(data))
	s.recordings[step.Recording.ID] = step.Recording
	return nil
}

// read returns the steps between two offsets, up to about a number of bytes, and where they end.
// It may run while the spool is being written. The steps still lack their recordings.
// Damaged lines are left out, and then there is an error too.
func (s *queueFile) read(from, to int64, limit int) (lines []spoolLine, end int64, err error) {
	reader := bufio.NewReader(io.NewSectionReader(s.file, from, to-from))
	for end = from; end < to && end-from < int64(limit); {
		text, readErr := reader.ReadBytes('\n')
		if readErr != nil {
			return lines, to, fmt.Errorf("read %s: %w", s.path, readErr)
		}
		end += int64(len(text))
		var line spoolLine
		if !codec.HasValidChecksum(text) || codec.Unmarshal(text, &line) != nil {
			err = fmt.Errorf("%s: %w", s.path, errDamagedSpool)
		} else if line.Step != nil {
			lines = append(lines, line)
		}
	}
	return lines, end, err
}

// deliveredUpTo notes progress. A spool with nothing left to deliver starts again from empty.
func (s *queueFile) deliveredUpTo(offset int64) {
	if s.delivered = offset; offset == s.size && s.file.Truncate(0) == nil {
		s.delivered, s.size = 0, 0
		clear(s.recordings)
	}
}

// close removes the spool if everything in it was delivered.
func (s *queueFile) close() error {
	var err error
	if s.backlog() == 0 {
		err = os.Remove(s.path)
	} else {
		err = s.file.Sync()
	}
	return errors.Join(err, s.file.Close(), s.lock.Close())
}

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
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/subdir"
)

// spoolFile is a spool that this process owns. Steps are written at its end and delivered from its start.
// Except for read, its methods must not be called concurrently.
type spoolFile struct {
	file *os.File
	// lock shows other processes that the spool has an owner. It is held until close.
	lock *flock.Flock
	path string
	// log is the name of the log, for the header.
	log string
	// recordings holds the recordings that the file declares, by run id.
	recordings map[string]*appender.Recording
	// delivered is the offset before which every step is in the log, and size is the end of the file.
	// Both lie between lines, and delivered <= size.
	delivered, size int64
}

// createSpool creates an empty, locked spool in dir. Its name is a ULID, so spools sort by age.
func createSpool(dir, log string) (*spoolFile, error) {
	if err := subdir.Make(dir); err != nil {
		return nil, err
	}
	// The file gets the name of a spool only once it is locked, so that nobody takes it for abandoned.
	file, err := os.CreateTemp(dir, "new-*")
	if err != nil {
		return nil, err
	}
	lock := flock.New(file.Name())
	path := filepath.Join(dir, ulid.Make().String()+spoolSuffix)
	err = lock.Lock()
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()), lock.Close(), file.Close())
	}
	return &spoolFile{file: file, lock: lock, path: path, log: log, recordings: map[string]*appender.Recording{}}, nil
}

// backlog returns how many bytes are still to be delivered.
func (f *spoolFile) backlog() int64 { return f.size - f.delivered }

// write appends a step, whole or not at all. It does not sync.
func (f *spoolFile) write(step appender.Step) error {
	data, err := f.encode(step)
	if err != nil {
		return err
	}
	if _, err := f.file.WriteAt(data, f.size); err != nil {
		return errors.Join(err, f.file.Truncate(f.size))
	}
	f.size += int64(len(data))
	f.recordings[step.Recording.ID] = step.Recording
	return nil
}

// encode returns the line for a step. The header and the step's recording come first if the file lacks them.
func (f *spoolFile) encode(step appender.Step) ([]byte, error) {
	var data []byte
	if f.size == 0 {
		header := spoolHeader{Tasklog: "spool", Format: formatVersion, Log: f.log, HasChecksums: true}
		data = appendLine(data, codec.MustMarshal(header))
	}
	recording := step.Recording
	if f.recordings[recording.ID] != recording {
		// Only the stored fields are copied, because the appender may be changing the others.
		declared := &appender.Recording{Run: recording.Run, Opening: recording.Opening, Formerly: recording.Formerly, Heartbeat: recording.Heartbeat}
		data = appendLine(data, codec.MustMarshal(spoolLine{Recording: declared}))
	}
	object, err := codec.Marshal(spoolLine{Run: recording.ID, Step: &step})
	if err != nil {
		return nil, err
	}
	return appendLine(data, object), nil
}

// read returns the lines with steps between two offsets, and the offset at which it stopped. It stops early
// once it has read maxBytes. It may run while the spool is being written.
//
// The results hold even if there is an error, which means that some of the range was left out.
func (f *spoolFile) read(from, to int64, maxBytes int) (lines []spoolLine, end int64, err error) {
	reader := bufio.NewReader(io.NewSectionReader(f.file, from, to-from))
	end = from
	for end < to && end-from < int64(maxBytes) {
		text, readErr := reader.ReadBytes('\n')
		if readErr != nil {
			return lines, to, fmt.Errorf("read %s: %w", f.path, readErr)
		}
		end += int64(len(text))

		const hasChecksum = true
		line, intact := parseLine(text, hasChecksum)
		if !intact {
			err = fmt.Errorf("%s: %w", f.path, errDamagedSpool)
		} else if line.Step != nil {
			lines = append(lines, line)
		}
	}
	return lines, end, err
}

// stepsOf returns the steps in lines that read has returned, each with its recording. Those are the
// recordings that were written, not copies, so the results reach whoever put the steps.
func (f *spoolFile) stepsOf(lines []spoolLine) []appender.Step {
	var steps []appender.Step
	for _, line := range lines {
		step := *line.Step
		step.Recording = f.recordings[line.Run]
		if step.Recording != nil {
			steps = append(steps, step)
		}
	}
	return steps
}

// markDelivered notes that the log has every step before an offset. If nothing is left to deliver, it
// empties the file, which is the only way in which a spool shrinks.
func (f *spoolFile) markDelivered(offset int64) {
	f.delivered = offset
	if f.backlog() != 0 {
		return
	}
	if err := f.file.Truncate(0); err != nil {
		return // The file stays valid, and the next delivery tries again.
	}
	f.delivered = 0
	f.size = 0
	clear(f.recordings)
}

// close releases the spool. It removes the file if everything in it was delivered, and otherwise syncs it.
func (f *spoolFile) close() error {
	var err error
	if f.backlog() == 0 {
		err = os.Remove(f.path)
	} else {
		err = f.file.Sync()
	}
	return errors.Join(err, f.file.Close(), f.lock.Close())
}

package spool

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

var (
	errOtherLog = errors.New("the spool is meant for another log")
	// errDamagedSpool means that lines were left out because they are not as they were written.
	errDamagedSpool = errors.New("the spool is damaged")
)

const (
	// anyLog stands for the name of a log when a spool is to be replayed whichever log it is meant for.
	anyLog = ""
	// maxNotes is how many damaged lines of one spool are reported one by one.
	maxNotes = 5
	// maxStepEvents is the most events in a step that is read from a file. It keeps the step within one batch.
	maxStepEvents = 900
)

// Summary says what a spool held.
type Summary struct {
	// Recordings are the spool's runs, in the order of their first lines.
	Recordings []*appender.Recording
	// Broken counts the lines that were left out, and Notes describes the first few.
	Broken int
	Notes  []string
}

func (s *Summary) addBroken(lineNumber int) {
	s.Broken++
	if len(s.Notes) < maxNotes {
		s.Notes = append(s.Notes, fmt.Sprintf("line %d is not a step of a spool; it was changed or cut short", lineNumber))
	}
}

// Replay gives a spool's steps to sink, whichever log it was meant for. It goes on past damaged lines, and
// then returns an error. A last line that is cut short is no error, because a recorder that is killed leaves
// one. It is only counted in the summary.
func Replay(text io.Reader, sink appender.Sink) (Summary, error) {
	return replayFor(anyLog, text, sink)
}

// replayFor is like [Replay]. Unless log is anyLog, it replays nothing of a spool that is not known to be
// meant for that log.
func replayFor(log string, text io.Reader, sink appender.Sink) (Summary, error) {
	lines := newLineScanner(text)
	if !lines.Scan() {
		return Summary{}, lines.Err()
	}
	header, intact := parseHeader(lines.Bytes())
	if intact {
		if err := checkHeader(header, log); err != nil {
			return Summary{}, err
		}
	} else if log != anyLog {
		hasMoreLines := lines.Scan()
		if hasMoreLines {
			return Summary{}, fmt.Errorf("%w: its first line, which names its log, cannot be read", errDamagedSpool)
		}
		return Summary{}, lines.Err() // The spool's owner died before it had written a whole line.
	}

	r := replayer{
		hasChecksums: header.HasChecksums || !intact,
		recordings:   map[string]*appender.Recording{},
	}
	err := r.replayLines(lines, sink)
	return r.summary, err
}

// checkHeader returns an error unless this release can deliver the spool to the log.
func checkHeader(header spoolHeader, log string) error {
	if header.Format != formatVersion {
		return fmt.Errorf("the spool has format %d, and this tasklog reads format %d; upgrade tasklog", header.Format, formatVersion)
	}
	if log != anyLog && header.Log != log {
		return errOtherLog
	}
	return nil
}

// lineScanner scans lines, and also says whether the latest one was complete.
type lineScanner struct {
	*bufio.Scanner
	// hasLineEnd is false if the input ended in the middle of the latest line.
	hasLineEnd bool
}

func newLineScanner(text io.Reader) *lineScanner {
	s := &lineScanner{Scanner: bufio.NewScanner(text)}
	s.Buffer(nil, maxLineSize)
	s.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		consumed, line, err := bufio.ScanLines(data, atEOF)
		s.hasLineEnd = consumed > len(line)
		return consumed, line, err
	})
	return s
}

// replayer turns the lines after a spool's header back into steps.
type replayer struct {
	// hasChecksums is false for a spool of the first release.
	hasChecksums bool
	// recordings holds the latest recording that was declared for each run id.
	recordings map[string]*appender.Recording
	summary    Summary
}

// replayLines gives sink the steps in the remaining lines, and then reports any damage.
func (r *replayer) replayLines(lines *lineScanner, sink appender.Sink) error {
	lastLineCutShort := false
	for number := 2; lines.Scan(); number++ {
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		step, valid := r.readLine(text)
		lastLineCutShort = !valid && !lines.hasLineEnd
		if !valid {
			r.summary.addBroken(number)
		}
		if step != nil {
			if err := sink.Put(*step); err != nil {
				return err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}

	broken := r.summary.Broken
	onlyCutShort := broken == 1 && lastLineCutShort
	if broken == 0 || onlyCutShort {
		return nil
	}
	return fmt.Errorf("%w: %s left out, and the rest was stored", errDamagedSpool, english.Plural(broken, "line was", "lines were"))
}

// readLine returns the step in a line. The step is nil if the line declares a recording, or is not valid.
func (r *replayer) readLine(text []byte) (step *appender.Step, valid bool) {
	line, intact := parseLine(text, r.hasChecksums)
	if !intact {
		return nil, false
	}
	if line.Recording != nil {
		return nil, r.declare(line.Recording)
	}

	// The first release wrote a step without events or a position as the run alone.
	step = cmp.Or(line.Step, &appender.Step{})
	if r.recordings[line.Run] == nil && len(step.Events) > 0 {
		// The line that declared the recording was damaged. Its steps can be stored with a blank opening.
		run := eventlog.Run{Session: step.Events[0].Session, ID: line.Run}
		r.declare(appender.NewRecording(run, stored.Opened{}, false))
	}
	step.Recording = r.recordings[line.Run]
	if !isValidStep(step) {
		return nil, false
	}
	return step, true
}

// declare makes a recording known to the lines after it. It reports false if the recording is not valid.
func (r *replayer) declare(recording *appender.Recording) bool {
	if !isValidRun(recording.Run) || !isValidEvent(&recording.Opening, recording.Run) {
		return false
	}
	r.recordings[recording.ID] = recording
	r.summary.Recordings = append(r.summary.Recordings, recording)
	return true
}

// isValidStep reports whether a recorder could have made a step. A spool may come from anywhere, and a
// checksum shows only that a line has not changed.
func isValidStep(step *appender.Step) bool {
	if step.Recording == nil || len(step.Events) > maxStepEvents {
		return false
	}
	// A snapshot gets its position from the log.
	needsPosition := !step.Last && !step.Snapshot && len(step.Events) > 0
	if needsPosition && step.Input.Position == 0 {
		return false
	}
	for i := range step.Events {
		if !isValidEvent(&step.Events[i], step.Recording.Run) {
			return false
		}
	}
	return true
}

func isValidRun(run eventlog.Run) bool {
	return run.Session != "" && len(run.Session) <= stored.MaxID && len(run.ID) <= stored.MaxID
}

// isValidEvent reports whether a recorder of the run could have made an event.
func isValidEvent(event *tasklog.Event, run eventlog.Run) bool {
	return eventlog.RunOf(event) == run &&
		!event.Type.FromService() &&
		len(event.Task) <= stored.MaxID &&
		event.Data != nil
}

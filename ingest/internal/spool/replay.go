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
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

var (
	errOtherLog = errors.New("the spool is meant for another log")
	// errDamagedSpool means that lines were left out because they are not as they were written.
	errDamagedSpool = errors.New("the spool is damaged")
)

// maxNotes is how many damaged lines of one spool are reported one by one.
const maxNotes = 5

// Summary is what a spool held.
type Summary struct {
	// Recordings are its runs, in order of their first lines.
	Recordings []*appender.Recording
	// Broken counts the lines that were left out, and Notes describes the first few.
	Broken int
	Notes  []string
}

// Replay gives a spool's steps to sink, whichever log it was meant for. It goes on past damaged lines,
// and then returns an error.
func Replay(text io.Reader, sink appender.Sink) (Summary, error) {
	var summary Summary
	err := replaySpool(text, "", sink, &summary)
	return summary, err
}

// replaySpool gives a spool's steps to sink. If log is not empty, the spool must be meant for it.
// It goes on past damaged lines, and then returns errDamagedSpool. A last line that is cut short is
// only noted in the summary, because a recorder that is killed leaves one.
func replaySpool(text io.Reader, log string, sink appender.Sink, summary *Summary) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxSpoolLine)
	hasLineEnd := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		size, line, err := bufio.ScanLines(data, atEOF)
		hasLineEnd = size > len(line)
		return size, line, err
	})
	if !lines.Scan() {
		return lines.Err()
	}
	header, sound := parseSpoolHeader(lines.Bytes())
	switch {
	case sound && header.Format != spoolFormat:
		return fmt.Errorf("the spool has format %d, and this tasklog reads format %d; upgrade tasklog", header.Format, spoolFormat)
	case sound && log != "" && header.Log != log:
		return errOtherLog
	case !sound && log != "" && lines.Scan():
		return fmt.Errorf("%w: its first line, which names its log, cannot be read", errDamagedSpool)
	case !sound && log != "":
		return lines.Err() // its owner died before it had written a whole line
	}

	r := spoolReplay{summed: header.Sums || !sound, summary: summary, recordings: map[string]*appender.Recording{}}
	damaged, cutShort := 0, false
	for number := 2; lines.Scan(); number++ {
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		step, ok := r.parse(text)
		cutShort = !ok && !hasLineEnd
		if !ok {
			damaged++
			summary.Broken++
			if len(summary.Notes) < maxNotes {
				summary.Notes = append(summary.Notes, fmt.Sprintf("line %d is not a step of a spool; it was changed or cut short", number))
			}
		}
		if step != nil {
			if err := sink.Put(*step); err != nil {
				return err
			}
		}
	}
	if err := lines.Err(); err != nil || damaged == 0 || damaged == 1 && cutShort {
		return err
	}
	return fmt.Errorf("%w: %s left out, and the rest was stored", errDamagedSpool, english.Plural(damaged, "line was", "lines were"))
}

// parseSpoolHeader also reports whether the header is as it was written, as far as that can be told.
func parseSpoolHeader(text []byte) (header spoolHeader, sound bool) {
	if codec.Unmarshal(text, &header) != nil {
		return header, false
	}
	// Either of the two marks shows that there are checksums, so damage to one does not turn them off.
	header.Sums = header.Sums || bytes.Contains(text, []byte(`"sum":`))
	return header, !header.Sums || codec.HasValidChecksum(text)
}

type spoolReplay struct {
	// summed is false for a spool of the first release, whose lines have no checksums.
	summed     bool
	summary    *Summary
	recordings map[string]*appender.Recording
}

// parse reads a line after the header. It returns no step for one that declares a recording.
func (r *spoolReplay) parse(text []byte) (step *appender.Step, ok bool) {
	var line spoolLine
	if r.summed && !codec.HasValidChecksum(text) || codec.Unmarshal(text, &line) != nil {
		return nil, false
	}
	if line.Recording != nil {
		return nil, r.declare(line.Recording)
	}
	// The first release wrote a step without events or a position as the run alone.
	step = cmp.Or(line.Step, &appender.Step{})
	if r.recordings[line.Run] == nil && len(step.Events) > 0 {
		// The line that declared the recording was damaged. Its steps are good without it.
		r.declare(appender.NewRecording(eventlog.Run{Session: step.Events[0].Session, ID: line.Run}, stored.Opened{}, false))
	}
	step.Recording = r.recordings[line.Run]
	if !ownsStep(step.Recording, step) {
		return nil, false
	}
	return step, true
}

func (r *spoolReplay) declare(recording *appender.Recording) bool {
	if !owns(recording, recording.Opening) {
		return false
	}
	r.recordings[recording.ID] = recording
	r.summary.Recordings = append(r.summary.Recordings, recording)
	return true
}

// ownsStep reports whether a step read from a file is one that the recording could have made.
func ownsStep(r *appender.Recording, step *appender.Step) bool {
	return r != nil && owns(r, step.Events...) && len(step.Events) <= maxStepEvents &&
		(step.Last || len(step.Events) == 0 || step.Input.Position > 0)
}

const maxStepEvents = 900

func owns(r *appender.Recording, events ...tasklog.Event) bool {
	for _, e := range events {
		if (eventlog.Run{Session: e.Session, ID: e.Run}) != r.Run || e.Type.FromService() || len(e.Task) > stored.MaxID || e.Data == nil {
			return false
		}
	}
	return r.Session != "" && len(r.Session) <= stored.MaxID && len(r.ID) <= stored.MaxID
}

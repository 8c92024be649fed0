package record

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

var (
	errOtherLog = errors.New("the spool is meant for another log")
	// errDamagedSpool means that lines were left out because they are not as they were written.
	errDamagedSpool = errors.New("the spool is damaged")
)

// replaySpool gives a spool's steps to sink. If log is not empty, the spool must be meant for it.
// It goes on past damaged lines, and then returns errDamagedSpool. A last line that is cut short is
// only noted in the tally, because a recorder that is killed leaves one.
func replaySpool(text io.Reader, log string, sink Sink, tally *Tally) error {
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

	r := spoolReplay{summed: header.Sums || !sound, tally: tally, recordings: map[string]*Recording{}}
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
			tally.Broken++
			tally.note("line %d is not a step of a spool; it was changed or cut short", number)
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
	tally      *Tally
	recordings map[string]*Recording
}

// parse reads a line after the header. It returns no step for one that declares a recording.
func (r *spoolReplay) parse(text []byte) (step *Step, ok bool) {
	var line spoolLine
	if r.summed && !codec.HasValidChecksum(text) || codec.Unmarshal(text, &line) != nil {
		return nil, false
	}
	if line.Recording != nil {
		return nil, r.declare(line.Recording)
	}
	// The first release wrote a step without events or a position as the run alone.
	step = cmp.Or(line.Step, &Step{})
	if r.recordings[line.Run] == nil && len(step.Events) > 0 {
		// The line that declared the recording was damaged. Its steps are good without it.
		r.declare(NewRecording(eventlog.Run{Session: step.Events[0].Session, ID: line.Run}, stored.Opened{}, false))
	}
	step.Recording = r.recordings[line.Run]
	if !step.Recording.ownsStep(step) {
		return nil, false
	}
	return step, true
}

func (r *spoolReplay) declare(recording *Recording) bool {
	if !recording.owns(recording.Opening) {
		return false
	}
	r.recordings[recording.ID] = recording
	r.tally.addRecording(recording)
	return true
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

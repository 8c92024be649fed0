package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/outfile"
)

const outputDescription = "Read a task's output file on this machine, up to 16 KiB in a call: its last lines, or those from an offset. " +
	"A subagent's output is its raw transcript, so prefer get_task for its report."

const (
	defaultLines = 50
	maxLines     = 1000
	// maxOutputBytes bounds the text of an excerpt as it is in a reply, with its escapes.
	maxOutputBytes = 16 << 10
)

type outputInput struct {
	taskInput
	Lines  int    `json:"lines,omitempty" jsonschema:"default 50, at most 1000"`
	Offset *int64 `json:"offset,omitempty" jsonschema:"the byte at which to start: 0 for the beginning, or an earlier reply's end to read on"`
}

// excerpt is the part of a file from the byte Start up to the byte End.
type excerpt struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Size leaves out a last word that is still being written.
	Size int64  `json:"size"`
	Text string `json:"output"`
}

type taskOutput struct {
	ID     string         `json:"id"`
	Status tasklog.Status `json:"status"`
	excerpt
}

func (s *server) readOutput(ctx context.Context, client *api.Client, input outputInput) (answer reply[taskOutput], err error) {
	task, err := find(ctx, client, input.Task)
	if err != nil {
		return answer, err
	}
	if task.OutputFile == "" {
		return answer, errors.New("the task has no output file; get_task has what was reported of it")
	}
	file, err := s.OpenOutput(ctx, client, &task)
	if err != nil {
		return answer, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return answer, err
	}
	output := &outfile.Excerpter{File: file, Size: info.Size(), Finished: task.Settled, Redact: s.Redact}
	part, err := readExcerpt(output, input.Offset, clamp(input.Lines, defaultLines, maxLines))
	if err != nil {
		return answer, err
	}

	answer.Data = taskOutput{ID: task.ID, Status: task.Status, excerpt: part}
	if part.End < part.Size {
		answer.notef("More follows. Set offset to %d to read on.", part.End)
	} else if part.Start > 0 && input.Offset == nil {
		answer.notef("This is only the end. Set offset to 0 to read from the beginning.")
	}
	return answer, nil
}

// readExcerpt returns up to some lines of a file: those from an offset, or the last ones if that is nil.
// However long the file or its lines are, it reads little more than maxOutputBytes.
func readExcerpt(output *outfile.Excerpter, offset *int64, lines int) (excerpt, error) {
	size, err := output.SafeEnd()
	if err != nil {
		return excerpt{}, fmt.Errorf("read the output: %w", err)
	}
	start := max(size-maxOutputBytes, 0)
	if offset != nil {
		start = *offset
	}
	if start < 0 || start > output.Size {
		return excerpt{}, fmt.Errorf("the offset must be from 0 to %d, which is the size of the output", output.Size)
	}
	size = max(size, start) // An earlier reply may have ended within the word that is now held back.
	window := make([]byte, min(size-start, maxOutputBytes))
	if _, err := io.ReadFull(io.NewSectionReader(output.File, start, size-start), window); err != nil {
		return excerpt{}, fmt.Errorf("read the output: %w", err)
	}

	// The room is halved until the text fits with its escapes. It starts short of the window, so that the cut
	// can see whether it would split a character.
	for room := maxOutputBytes - utf8.UTFMax; ; room /= 2 {
		part := excerpt{Start: start, End: size, Size: size}
		if offset == nil {
			part.Start = size - int64(len(lastLines(window, lines, room)))
		} else {
			part.End = start + int64(len(firstLines(window, lines, room)))
		}
		text, err := output.Text(part.Start, part.End)
		if err != nil {
			return excerpt{}, fmt.Errorf("redact the output: %w", err)
		}
		// Escaping comes after redaction, because an escape changes what a pattern matches.
		part.Text = escapeLines(text)
		if len(encode(part.Text)) <= maxOutputBytes {
			return part, nil
		}
	}
}

// firstLines returns the first lines of data that fit in room, or as much of the first as does.
func firstLines(data []byte, lines, room int) []byte {
	end := 0
	for line := range bytes.Lines(data) {
		if lines == 0 || end+len(line) > room {
			break
		}
		end += len(line)
		lines--
	}
	if end == 0 && len(data) > room {
		end = room
		for end > room-utf8.UTFMax && !utf8.RuneStart(data[end]) {
			end--
		}
	}
	return data[:end]
}

// lastLines returns the last lines of data that fit in room, or as much of the last as does.
func lastLines(data []byte, lines, room int) []byte {
	earliest := len(data) - room
	start := len(data)
	for ; lines > 0 && start > 0; lines-- {
		previous := bytes.LastIndexByte(data[:start-1], '\n') + 1
		if previous < earliest {
			break
		}
		start = previous
	}
	if start == len(data) && earliest > 0 {
		start = earliest
		for start < earliest+utf8.UTFMax && !utf8.RuneStart(data[start]) {
			start++
		}
	}
	return data[start:]
}

package spool

import (
	"bytes"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

const (
	// Magic is how every spool starts.
	Magic = `{"tasklog":"spool"`

	formatVersion = 1
	spoolSuffix   = ".spool"
	// damagedSuffix is added to the name of a damaged spool, so that it is not drained again.
	damagedSuffix = ".damaged"
	// maxLineSize fits a step with the largest frame and the frames that were held back for it.
	maxLineSize = 2 * frames.MaxSize
	// checksumKey starts the member that [codec.AppendChecksum] adds at the end of a line.
	checksumKey = `"sum":`
)

// spoolHeader is the first line of a spool.
type spoolHeader struct {
	// Tasklog is always "spool". It must be the first field, so that the line starts with [Magic].
	Tasklog string `json:"tasklog"`
	Format  int    `json:"format"`
	// Log names the log that the steps are meant for.
	Log string `json:"log"`
	// HasChecksums is true if every line has a checksum. The first release neither writes nor checks them.
	HasChecksums bool `json:"sums,omitzero"`
}

// spoolLine is any line after the header. It has either Recording, or Run and Step.
type spoolLine struct {
	Recording *appender.Recording `json:"recording,omitempty"`
	// Run is the id of the run that Step belongs to.
	Run  string         `json:"run,omitempty"`
	Step *appender.Step `json:"step,omitzero"`
}

// appendLine appends a JSON object to data as a line of a spool.
func appendLine(data, object []byte) []byte {
	data = append(data, codec.AppendChecksum(object)...)
	return append(data, '\n')
}

// parseHeader reads the first line of a spool. intact is false if the line is detectably not as it was written.
func parseHeader(text []byte) (header spoolHeader, intact bool) {
	if codec.Unmarshal(text, &header) != nil {
		return header, false
	}
	// Both the flag and the header's own checksum show that the spool has checksums, so damage to one of
	// them does not turn checking off.
	header.HasChecksums = header.HasChecksums || bytes.Contains(text, []byte(checksumKey))
	intact = !header.HasChecksums || codec.HasValidChecksum(text)
	return header, intact
}

// parseLine reads a line after the header, and reports false if it is damaged.
func parseLine(text []byte, hasChecksum bool) (line spoolLine, intact bool) {
	if hasChecksum && !codec.HasValidChecksum(text) {
		return line, false
	}
	err := codec.Unmarshal(text, &line)
	return line, err == nil
}

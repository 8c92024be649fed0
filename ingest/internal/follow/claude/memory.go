package claude

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/protocol"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

const (
	// memoryFormat rises whenever a memory's fields, or those of a selector, change their meaning.
	memoryFormat = 2
	maxWitnesses = 8
)

// memory is what one log is known to hold of the sessions on disk.
type memory struct {
	Format int `json:"format"`
	// Witnesses are the runs that were recorded last. A log that lacks one was wiped, replaced or
	// restored since, and nothing that is remembered of it holds.
	Witnesses []decode.Bookmark `json:"witnesses,omitempty"`
	// Damage changes whenever the log is found damaged or is repaired. Any session may then lack frames.
	Damage string `json:"damage,omitempty"`
	// Sessions goes by the path of the transcript.
	Sessions map[string]remembered `json:"sessions"`

	// path is empty if there is nowhere to keep the memory.
	path    string
	unsaved bool
}

// remembered is a session as it was when the log had all of it.
type remembered struct {
	Stamp uint64 `json:"stamp"`
	// Open and Files are kept only while the session is alive.
	Open  []eventlog.Run      `json:"open,omitempty"`
	Files map[string]bookmark `json:"files,omitempty"`
}

// loadMemory returns an empty memory in place of one that is missing or cannot be read.
func loadMemory(folder, log string) *memory {
	m := &memory{}
	if folder != "" {
		sum := sha256.Sum256([]byte(log))
		m.path = filepath.Join(folder, fmt.Sprintf("%x.json", sum[:8]))
	}
	data, err := os.ReadFile(m.path)
	readable := err == nil && codec.Unmarshal(data, m) == nil && m.Sessions != nil
	// Format 1 differs only in having no checksum.
	sound := m.Format == memoryFormat && codec.HasValidChecksum(data) || m.Format == 1
	if !readable || !sound {
		m.Damage = ""
		m.forget()
	}
	m.Format = memoryFormat
	return m
}

func (m *memory) forget() {
	*m = memory{Format: memoryFormat, Damage: m.Damage, Sessions: map[string]remembered{}, path: m.path}
}

func (m *memory) save() error {
	if !m.unsaved || m.path == "" {
		return nil
	}
	m.unsaved = false
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(m.path, codec.AppendChecksum(codec.MustMarshal(m)), 0o600, renameio.WithTempDir(filepath.Dir(m.path)))
}

// holds asks the log whether it still has what is remembered.
func (m *memory) holds(ctx context.Context, nc *nats.Conn) (bool, error) {
	runs := []eventlog.Run{eventlog.WholeLog}
	for _, witness := range m.Witnesses {
		runs = append(runs, witness.Run)
	}
	positions, err := protocol.Positions.CallRetrying(ctx, nc, runs)
	if err != nil {
		return false, fmt.Errorf("ask where the log stands: %w", err)
	}
	if len(positions) != len(runs) {
		return false, fmt.Errorf("got %d positions for %d runs", len(positions), len(runs))
	}
	if damage := positions[0].Chain; damage != m.Damage {
		m.Damage = damage
		return len(m.Sessions) == 0, nil
	}
	return slices.EqualFunc(m.Witnesses, positions[1:], func(witness decode.Bookmark, at eventlog.Position) bool {
		return at.Erased || at.Ordinal > 0 && at.Input.Position >= witness.Input.Position
	}), nil
}

func (m *memory) witness(mark decode.Bookmark) {
	others := slices.DeleteFunc(m.Witnesses, func(other decode.Bookmark) bool { return other.Run == mark.Run })
	m.Witnesses = append(others[max(len(others)+1-maxWitnesses, 0):], mark)
}

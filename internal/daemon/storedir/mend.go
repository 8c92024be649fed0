package storedir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// RepairConfig says how to mend a store.
type RepairConfig struct {
	// QuarantineDir is the folder for the bytes of the log that cannot be read. It is created when needed.
	QuarantineDir string
	// LastBlocksOnly trusts all blocks but the last of each stream, which is the only one that NATS
	// reads at its start after a clean stop.
	LastBlocksOnly bool
	// Logger is told of each change.
	Logger *slog.Logger
}

// Repair makes the files fit for the server, which must not be running. It can be interrupted anywhere.
//
// The log and the control stream keep every record that can be read. Damaged views are deleted whole,
// since an older record would take the place of a lost one, and the projector builds them again.
func (d Dir) Repair(config RepairConfig) error {
	streams, err := d.streams()
	if err != nil {
		return err
	}
	m := mender{RepairConfig: config}
	for _, s := range streams {
		switch s.name() {
		case eventlog.Stream:
			err = m.salvage(s, eventlog.Config(1))
		case control.Stream:
			err = m.salvage(s, control.Config(1))
		default:
			err = m.removeIfDamaged(s)
		}
		if err != nil {
			return fmt.Errorf("mend the files of stream %s: %w", s.name(), err)
		}
	}
	return nil
}

type mender struct {
	RepairConfig
	buffer bytes.Buffer
}

// blocksToCheck returns the blocks to read. The last of them is the one that NATS will append to, so
// empty ones after it are left out: NATS deletes those.
func (m *mender) blocksToCheck(s streamDir) ([]block, error) {
	blocks, err := s.blocks()
	for len(blocks) > 0 && isEmpty(blocks[len(blocks)-1].path()) {
		blocks = blocks[:len(blocks)-1]
	}
	if m.LastBlocksOnly {
		blocks = blocks[max(len(blocks)-1, 0):]
	}
	return blocks, err
}

func isEmpty(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0
}

func (m *mender) removeIfDamaged(s streamDir) error {
	blocks, err := m.blocksToCheck(s)
	if err != nil {
		return err
	}
	damaged := s.readMeta() == nil
	for i := 0; i < len(blocks) && !damaged; i++ {
		c, _, err := blocks[i].read(&m.buffer)
		damaged = err != nil || len(c.unreadable) > 0
	}
	if !damaged {
		return nil
	}
	m.Logger.Warn("damaged views are deleted, and will be built again from the log", "stream", s.name())
	return s.remove()
}

func (m *mender) salvage(s streamDir, config jetstream.StreamConfig) error {
	if err := m.mendMeta(s, config); err != nil {
		return err
	}
	if err := s.removeLeftovers(); err != nil {
		return err
	}
	blocks, err := m.blocksToCheck(s)
	if err != nil {
		return err
	}
	// Going backwards means that the last block is decompressed while there is still room for that.
	last := true
	for i := len(blocks) - 1; i >= 0; i-- {
		kept, err := m.salvageBlock(blocks[i], last)
		if err != nil {
			return fmt.Errorf("block %d: %w", blocks[i].number, err)
		}
		last = last && kept == 0
	}
	return nil
}

func (m *mender) mendMeta(s streamDir, config jetstream.StreamConfig) error {
	info := s.readMeta()
	switch {
	case info == nil:
		m.Logger.Warn("the settings of a stream were damaged, and are written again", "stream", s.name())
		return s.resetMeta(config)
	case info.Compression != server.NoCompression:
		info.Compression = server.NoCompression
		return s.writeMeta(info)
	}
	return nil
}

// roomToDecompress is how much of the disk must be free for a sound block to be decompressed. One that
// stays compressed does no harm unless it is the last.
const roomToDecompress = 1 << 30

// salvageBlock leaves only readable records in a block, and returns how many there are.
func (m *mender) salvageBlock(b block, last bool) (kept int, err error) {
	c, compressed, err := b.read(&m.buffer)
	if errors.Is(err, syscall.EIO) {
		m.Logger.Error("DAMAGE FOUND; the disk cannot read a block, so it is set aside", "block", b.path())
		return 0, m.moveAside(b)
	} else if err != nil {
		return 0, err
	}
	if len(c.unreadable) == 0 {
		if compressed && (last || FreeBytes(string(b.stream)) > roomToDecompress) {
			err = b.write(c.records)
		}
		return len(c.records), err
	}
	if last && !compressed && c.cutShort && len(c.unreadable) == 1 {
		return len(c.records), m.trim(b, c.unreadable[0])
	}

	m.Logger.Error("DAMAGE FOUND; a block is written again with the records that can be read",
		"block", b.path(), "records", len(c.records), "unreadable_stretches", len(c.unreadable))
	if err := m.copyAside(b, c.unreadable); err != nil {
		return 0, err
	}
	if last && c.badEnd && len(c.records) > 0 {
		// Without this, NATS would use the lost sequence again, and no hole would show the loss.
		c.records = append(c.records, skipRecord(highestSeq(c.records), c.records[len(c.records)-1], blockChecksum(b.stream.name(), b.number)))
	}
	return len(c.records), b.write(c.records)
}

func highestSeq(records []record) (seq uint64) {
	for _, r := range records {
		seq = max(seq, r.seq())
	}
	return seq
}

// trim cuts off half a record at the end of a stream. A crash or a full disk leaves one that was never
// acknowledged, so this must work without any room. If the file was cut instead, the projector notices.
func (m *mender) trim(b block, end stretch) error {
	err := m.copyAside(b, []stretch{end})
	m.Logger.Warn("a stream ended in half a record, which is cut off", "block", b.path(), "bytes", len(end.bytes), "kept_aside", err == nil)
	return os.Truncate(b.path(), int64(end.offset))
}

func (m *mender) asidePath(b block, part string) (string, error) {
	name := fmt.Sprintf("%s-block-%d-%s", time.Now().UTC().Format("20060102T150405Z"), b.number, part)
	return filepath.Join(m.QuarantineDir, name), os.MkdirAll(m.QuarantineDir, 0o700)
}

// copyAside keeps the unreadable parts of a block of the log. Those of other streams are of no use to anyone.
func (m *mender) copyAside(b block, stretches []stretch) error {
	if b.stream.name() != eventlog.Stream {
		return nil
	}
	for _, s := range stretches {
		path, err := m.asidePath(b, fmt.Sprint("at-", s.offset))
		if err != nil {
			return err
		}
		if err := writeFile(path, s.bytes); err != nil {
			return err
		}
	}
	return nil
}

func (m *mender) moveAside(b block) error {
	path, err := m.asidePath(b, "whole")
	if err != nil {
		return err
	}
	if err := b.stream.removeIndex(); err != nil {
		return err
	}
	return os.Rename(b.path(), path)
}

// FindDamage returns the path of a file that [Dir.Mend] would change on account of damage, or "". It only
// reads, so the server may be running.
func (d Dir) FindDamage(ctx context.Context) (string, error) {
	streams, err := d.streams()
	if err != nil {
		return "", err
	}
	var buffer bytes.Buffer
	for _, s := range streams {
		blocks, err := s.blocks()
		if err != nil {
			return "", err
		}
		for i, b := range blocks {
			if ctx.Err() != nil {
				return "", context.Cause(ctx)
			}
			c, _, err := b.read(&buffer)
			beingWritten := i == len(blocks)-1 && c.cutShort && len(c.unreadable) == 1
			switch {
			case errors.Is(err, fs.ErrNotExist): // the server has just emptied it
			case err != nil, len(c.unreadable) > 0 && !beingWritten:
				return b.path(), nil
			}
		}
	}
	return "", nil
}

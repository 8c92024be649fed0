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

// RepairConfig says how to repair a store.
type RepairConfig struct {
	// QuarantineDir is the folder for the bytes of the log that cannot be read. It is created when needed.
	QuarantineDir string
	// LastBlocksOnly trusts all blocks but the last of each stream, which is the only one that NATS
	// reads at its start after a clean stop.
	LastBlocksOnly bool
	// Logger gets a message for each piece of damage that is repaired.
	Logger *slog.Logger
}

// Repair makes the files safe for the server to open. The server must not be running. Repair can be
// interrupted at any point.
//
// The log and the control stream keep every record that can be read. Damaged views are deleted whole,
// since an older record would take the place of a lost one, and the projector builds them again.
func (d Dir) Repair(config RepairConfig) error {
	streams, err := d.streams()
	if err != nil {
		return err
	}
	r := repairer{RepairConfig: config}
	for _, s := range streams {
		switch s.name() {
		case eventlog.Stream:
			err = r.salvage(s, eventlog.Config(1))
		case control.Stream:
			err = r.salvage(s, control.Config(1))
		default:
			err = r.removeIfDamaged(s)
		}
		if err != nil {
			return fmt.Errorf("repair the files of stream %s: %w", s.name(), err)
		}
	}
	return nil
}

// repairer is one call of [Dir.Repair].
type repairer struct {
	RepairConfig
	// buffer holds the block that was read last.
	buffer bytes.Buffer
}

// blocksToCheck returns the blocks to read. The last of them is the one that NATS will append to, so
// empty ones after it are left out: NATS deletes those.
func (r *repairer) blocksToCheck(s streamDir) ([]block, error) {
	blocks, err := s.blocks()
	for len(blocks) > 0 && isEmpty(blocks[len(blocks)-1].path()) {
		blocks = blocks[:len(blocks)-1]
	}
	if r.LastBlocksOnly {
		blocks = blocks[max(len(blocks)-1, 0):]
	}
	return blocks, err
}

func isEmpty(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0
}

// removeIfDamaged deletes a stream of views if its settings or any block that is checked cannot be read.
func (r *repairer) removeIfDamaged(s streamDir) error {
	blocks, err := r.blocksToCheck(s)
	if err != nil {
		return err
	}
	damaged := s.readMeta() == nil
	for i := 0; i < len(blocks) && !damaged; i++ {
		c, _, err := blocks[i].read(&r.buffer)
		damaged = err != nil || len(c.unreadable) > 0
	}
	if !damaged {
		return nil
	}
	r.Logger.Warn("damaged views are deleted, and will be built again from the log", "stream", s.name())
	return s.remove()
}

// salvage repairs a stream that cannot be rebuilt, and keeps every record that can be read. If the
// stream's settings are damaged, config takes their place.
func (r *repairer) salvage(s streamDir, config jetstream.StreamConfig) error {
	if err := r.repairMeta(s, config); err != nil {
		return err
	}
	if err := s.removeLeftovers(); err != nil {
		return err
	}
	blocks, err := r.blocksToCheck(s)
	if err != nil {
		return err
	}
	// Going backwards means that the last block is decompressed while there is still room for that.
	// A block that keeps no record is empty or gone afterwards, so the one before it becomes the last.
	isLast := true
	for i := len(blocks) - 1; i >= 0; i-- {
		kept, err := r.salvageBlock(blocks[i], isLast)
		if err != nil {
			return fmt.Errorf("block %d: %w", blocks[i].number, err)
		}
		if kept > 0 {
			isLast = false
		}
	}
	return nil
}

// repairMeta rewrites damaged settings from config, and turns compression off in intact ones.
func (r *repairer) repairMeta(s streamDir, config jetstream.StreamConfig) error {
	info := s.readMeta()
	switch {
	case info == nil:
		r.Logger.Warn("the settings of a stream were damaged, and are written again", "stream", s.name())
		return s.resetMeta(config)
	case info.Compression != server.NoCompression:
		info.Compression = server.NoCompression
		return s.writeMeta(info)
	}
	return nil
}

// roomToDecompress is how much of the disk must be free for an intact block to be decompressed. One that
// stays compressed does no harm unless it is the last.
const roomToDecompress = 1 << 30

// salvageBlock leaves only readable records in a block, and returns how many there are. isLast says
// that NATS will append to this block.
func (r *repairer) salvageBlock(b block, isLast bool) (kept int, err error) {
	c, compressed, err := b.read(&r.buffer)
	if errors.Is(err, syscall.EIO) {
		r.Logger.Error("DAMAGE FOUND; the disk cannot read a block, so it is set aside", "block", b.path())
		return 0, r.quarantineBlock(b)
	}
	if err != nil {
		return 0, err
	}
	if len(c.unreadable) == 0 {
		shouldDecompress := compressed && (isLast || FreeBytes(string(b.stream)) > roomToDecompress)
		if shouldDecompress {
			err = b.write(c.records)
		}
		return len(c.records), err
	}
	if isLast && !compressed && c.onlyTornWrite() {
		return len(c.records), r.truncateTornWrite(b, c.unreadable[0])
	}

	r.Logger.Error("DAMAGE FOUND; a block is written again with the records that can be read",
		"block", b.path(), "records", len(c.records), "unreadable_stretches", len(c.unreadable))
	if err := r.quarantineSpans(b, c.unreadable); err != nil {
		return 0, err
	}
	lostStreamEnd := isLast && c.endsUnreadable
	if lostStreamEnd && len(c.records) > 0 {
		// Without a skip record NATS would use the lost sequence again, and no hole would show the loss.
		lostSeq := highestSeq(c.records) + 1
		lastRecord := c.records[len(c.records)-1]
		c.records = append(c.records, skipRecord(lostSeq, lastRecord, b.checksum()))
	}
	return len(c.records), b.write(c.records)
}

// truncateTornWrite cuts off an incomplete record at the end of a stream. A crash or a full disk leaves such
// a record, which was never acknowledged. This must work on a full disk, so a failure to quarantine the bytes
// is only logged. If the record was in fact acknowledged and the file truncated later, the projector notices.
func (r *repairer) truncateTornWrite(b block, torn span) error {
	err := r.quarantineSpans(b, []span{torn})
	r.Logger.Warn("a stream ended in half a record, which is cut off", "block", b.path(), "bytes", len(torn.bytes), "kept_aside", err == nil)
	return os.Truncate(b.path(), int64(torn.offset))
}

// quarantinePath creates the quarantine folder, and returns the path in it for a part of a block.
func (r *repairer) quarantinePath(b block, part string) (string, error) {
	name := fmt.Sprintf("%s-block-%d-%s", time.Now().UTC().Format("20060102T150405Z"), b.number, part)
	return filepath.Join(r.QuarantineDir, name), os.MkdirAll(r.QuarantineDir, 0o700)
}

// quarantineSpans copies the unreadable parts of a block of the log to the quarantine folder. It does
// nothing for other streams, whose bytes are of no use to anyone.
func (r *repairer) quarantineSpans(b block, spans []span) error {
	if b.stream.name() != eventlog.Stream {
		return nil
	}
	for _, s := range spans {
		path, err := r.quarantinePath(b, fmt.Sprint("at-", s.offset))
		if err != nil {
			return err
		}
		if err := writeFile(path, s.bytes); err != nil {
			return err
		}
	}
	return nil
}

// quarantineBlock moves a whole block to the quarantine folder.
func (r *repairer) quarantineBlock(b block) error {
	path, err := r.quarantinePath(b, "whole")
	if err != nil {
		return err
	}
	if err := b.stream.removeIndex(); err != nil {
		return err
	}
	return os.Rename(b.path(), path)
}

// FindDamage returns the path of a block that is damaged or cannot be read, or "" if there is none. It only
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
			if errors.Is(err, fs.ErrNotExist) {
				continue // The server has just deleted the block, because it was empty.
			}
			beingWritten := i == len(blocks)-1 && c.onlyTornWrite()
			damaged := len(c.unreadable) > 0 && !beingWritten
			if err != nil || damaged {
				return b.path(), nil
			}
		}
	}
	return "", nil
}

package index

import (
	"sync"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// The cache stays within both bounds, except that it always keeps the latest record.
const (
	maxCachedBytes   = 2 << 20
	maxCachedRecords = 1024
)

// recordCache holds the latest records of tasks, which every watcher is about to ask for.
// The zero value is ready to use.
type recordCache struct {
	byRevision map[uint64]*cachedRecord
	// queue lists revisions from the oldest. It includes those that have been removed early.
	queue []uint64
	// bytes is the size of the records in byRevision.
	bytes int
}

// cachedRecord is decoded only if a query asks for it, which during an import none does.
type cachedRecord struct {
	size int
	// decode gives every caller the same record, so nobody may change it.
	decode func() (*rawRecord, error)
}

func decodeRecord(value []byte) (*rawRecord, error) {
	var record rawRecord
	err := codec.Unmarshal(value, &record)
	return &record, err
}

// add stores a record, and evicts the oldest ones to make room.
func (c *recordCache) add(revision uint64, value []byte) {
	if c.byRevision == nil {
		c.byRevision = map[uint64]*cachedRecord{}
	}
	decode := sync.OnceValues(func() (*rawRecord, error) { return decodeRecord(value) })
	c.byRevision[revision] = &cachedRecord{size: len(value), decode: decode}
	c.queue = append(c.queue, revision)
	c.bytes += len(value)
	for c.isOverfull() && len(c.queue) > 1 {
		c.remove(c.queue[0])
		c.queue = c.queue[1:]
	}
}

func (c *recordCache) isOverfull() bool {
	return len(c.queue) > maxCachedRecords || c.bytes > maxCachedBytes
}

func (c *recordCache) remove(revision uint64) {
	if record := c.byRevision[revision]; record != nil {
		c.bytes -= record.size
		delete(c.byRevision, revision)
	}
}

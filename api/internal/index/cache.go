package index

// The cache stays within both bounds, except that it always keeps the latest record.
const (
	maxCachedBytes   = 2 << 20
	maxCachedRecords = 1024
)

// recordCache holds the latest records of tasks, which every watcher is about to ask for.
// The zero value is ready to use.
type recordCache struct {
	// byRevision shares its records with queries, so nobody may change one.
	byRevision map[uint64]*rawRecord
	// queue lists revisions from the oldest. It includes those that have been removed early.
	queue []uint64
	// bytes is the size of the views in byRevision.
	bytes int
}

// add stores a record, and evicts the oldest ones to make room.
func (c *recordCache) add(revision uint64, record *rawRecord) {
	if c.byRevision == nil {
		c.byRevision = map[uint64]*rawRecord{}
	}
	c.byRevision[revision] = record
	c.queue = append(c.queue, revision)
	c.bytes += len(record.View)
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
		c.bytes -= len(record.View)
		delete(c.byRevision, revision)
	}
}

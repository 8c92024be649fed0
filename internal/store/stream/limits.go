package stream

import (
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// DefaultMaxBatch is the most messages that a server takes in one atomic batch by default.
	DefaultMaxBatch = 1000
	// MaxBatch is the most that are sent to a server with a higher limit. A standalone server stages each
	// batch in a store of its own, so larger batches make an import about a tenth quicker.
	MaxBatch = 4000
	// BatchBytes is the size at which a batch is split on a fast link.
	BatchBytes = 4 << 20

	// initialBatchBytes is the size at which a batch is split on a link of unknown speed.
	initialBatchBytes = 1 << 20
	// minBatchBytes is the size at which a batch is split on the slowest link.
	minBatchBytes = 32 << 10
	// targetBatchTime is how long a batch should take to send. Pings queue behind it, and a server
	// abandons a batch after 10 seconds without a message.
	targetBatchTime = 2 * time.Second
	// throttleFor is how long readers ask for little at a time after one of them has failed.
	throttleFor = time.Minute

	// headerBytes is kept free in every message, because the server's payload limit counts headers.
	headerBytes = 4 << 10
	// maxMessageBytes keeps messages within a reader's buffer on servers with a raised payload limit.
	maxMessageBytes = 1 << 20
)

// MaxData returns how many bytes of data fit in one message, besides its headers.
func MaxData(nc *nats.Conn) int {
	messageBytes := int(min(nc.MaxPayload(), maxMessageBytes))
	return max(messageBytes-headerBytes, headerBytes)
}

// Limits says how large a batch should be. A server reveals its limit only by refusing a batch, and a
// link shows its speed only in use, so [Commit] adjusts the limits of its connection.
type Limits struct {
	// Messages is the most messages that the server is believed to take in a batch.
	Messages int
	// Bytes is the size at which to split a batch, if it can be split.
	Bytes int
	// MaxData is the most bytes of data in one message. See [MaxData].
	MaxData int
}

// LimitsOf returns the current limits of a connection.
func LimitsOf(nc *nats.Conn) Limits {
	maxData := MaxData(nc)
	learned := capacityOf(nc)
	learned.mu.Lock()
	defer learned.mu.Unlock()
	return Limits{Messages: learned.batchMessages, Bytes: learned.batchBytes, MaxData: maxData}
}

// PartSize returns the size of the parts in which to send a payload of so many bytes. On a slow link the
// parts are smaller than a message could be, as long as they take no more than half of a batch's messages.
func (l Limits) PartSize(payload int) int {
	smallest := 2*payload/l.Messages + 1
	return min(l.MaxData, max(l.Bytes, smallest))
}

// capacity is what has been learned about one connection's server and link.
type capacity struct {
	// askLimit lets the server be asked for its limit only once.
	askLimit sync.Once

	mu sync.Mutex
	// batchMessages stays between 1 and MaxBatch.
	batchMessages int
	// batchBytes stays between minBatchBytes and BatchBytes.
	batchBytes   int
	readFailedAt time.Time
}

// capacities holds a *capacity for each connection. Connections belong to the host program, so the
// keys are weak pointers, and an entry is deleted when its connection is garbage collected.
var capacities sync.Map

func capacityOf(nc *nats.Conn) *capacity {
	key := weak.Make(nc)
	entry, existed := capacities.LoadOrStore(key, &capacity{batchMessages: DefaultMaxBatch, batchBytes: initialBatchBytes})
	if !existed {
		runtime.AddCleanup(nc, func(key weak.Pointer[nats.Conn]) { capacities.Delete(key) }, key)
	}
	return entry.(*capacity)
}

// setMaxMessages records the most messages that the server allows in a batch.
func (c *capacity) setMaxMessages(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batchMessages = min(max(limit, 1), MaxBatch)
}

// recordCommit adjusts the batch size to how long a batch of size bytes took to be acknowledged, or to
// fail without an answer. The size at most doubles after a success, and falls sharply after a slow failure.
func (c *capacity) recordCommit(size int, took time.Duration, acknowledged bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A small batch says nothing about the link. If it is slow, the server is the cause.
	if size < max(c.batchBytes/4, minBatchBytes/2) {
		return
	}
	bytesInTargetTime := int(float64(size) * targetBatchTime.Seconds() / max(took.Seconds(), 0.001))
	switch {
	case acknowledged:
		c.batchBytes = min(bytesInTargetTime, 2*c.batchBytes)
	case took > targetBatchTime:
		c.batchBytes = min(bytesInTargetTime, c.batchBytes) / 4
	}
	c.batchBytes = min(max(c.batchBytes, minBatchBytes), BatchBytes)
}

// recordReadFailure records the failure of a reader, which may have asked for more than the link carries
// between two pings.
func (c *capacity) recordReadFailure() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readFailedAt = time.Now()
}

// recordSlowLink assumes the slowest link, until commits show that it is faster.
func (c *capacity) recordSlowLink() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batchBytes = minBatchBytes
}

// pullOptions says how a reader asks its consumer for messages.
type pullOptions struct {
	// messages and bytes bound what has been asked for and not yet received.
	messages, bytes int
	// heartbeat is how often an idle consumer shows that it still exists.
	heartbeat time.Duration
}

// pullOptionsFor returns the options that suit a consumer, and the link to it.
func pullOptionsFor(nc *nats.Conn, consumer *jetstream.ConsumerInfo) pullOptions {
	const (
		// In a cluster, a consumer's server can fail while the connection holds, and only heartbeats show it.
		frequentHeartbeat = 2 * time.Second
		rareHeartbeat     = 2 * IdleAfter
	)
	// A stream delivers nothing while it commits a batch, so a reader asks for two of the largest batches.
	options := pullOptions{messages: 2 * MaxBatch, bytes: 4 * BatchBytes, heartbeat: frequentHeartbeat}
	if !IsClustered(consumer.Cluster) {
		options.heartbeat = rareHeartbeat // Each heartbeat wakes an idle machine.
	}

	oneMessage := int(nc.MaxPayload()) + headerBytes
	learned := capacityOf(nc)
	learned.mu.Lock()
	defer learned.mu.Unlock()
	if time.Since(learned.readFailedAt) < throttleFor {
		options.bytes = oneMessage
	}
	if learned.batchBytes == minBatchBytes {
		options.bytes = oneMessage
		options.heartbeat = rareHeartbeat
	}
	return options
}

package stream

import (
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/nats-io/nats.go"
)

const (
	// MaxBatch is the most messages that a server takes in one atomic batch by default.
	MaxBatch = 1000
	// PrivateMaxBatch is that of the private daemon's server. A server that stands alone stages each
	// batch in a store of its own, so larger ones make an import about a tenth quicker.
	PrivateMaxBatch = 4000
	// PrivateServer is the name of that server. A client is told a server's name, but not its limit.
	PrivateServer = "tasklog-private-daemon"
	// BatchBytes is where a batch is cut on a quick link.
	BatchBytes = 4 << 20

	// firstBatchBytes is where a batch is cut on a link of unknown speed, and minBatchBytes on the slowest.
	firstBatchBytes = 1 << 20
	minBatchBytes   = 32 << 10
	// batchTime is how long a batch should take to send. Pings wait behind it, and a server gives up
	// a batch after 10 seconds without a message.
	batchTime = 2 * time.Second
	// narrowFor is how long readers ask for little at a time after one of them has failed.
	narrowFor = time.Minute

	// headerRoom is kept free in every message, because the payload limit counts headers.
	headerRoom = 4 << 10
	// maxPiece keeps pieces within a reader's buffer on servers with a raised payload limit.
	maxPiece = 1 << 20
)

// IsPrivate reports whether a connection is to the private daemon.
func IsPrivate(nc *nats.Conn) bool { return nc.ConnectedServerName() == PrivateServer }

// MaxData returns how much data fits in one message.
func MaxData(nc *nats.Conn) int {
	return max(int(min(nc.MaxPayload(), maxPiece))-headerRoom, headerRoom)
}

// Limits says how large a batch should be. A server tells its limit only by refusing a batch, and a
// link shows its speed only in use, so [Commit] adjusts the limits of its connection.
type Limits struct {
	// Messages is the most that the server is known to take.
	Messages int
	// Bytes is where to cut a batch, if it can be cut.
	Bytes int

	// Room is the most data in one message.
	Room int
}

// LimitsOf returns the limits of a connection as they are now.
func LimitsOf(nc *nats.Conn) Limits {
	if IsPrivate(nc) {
		return Limits{Messages: PrivateMaxBatch, Bytes: BatchBytes, Room: MaxData(nc)}
	}
	room := MaxData(nc)
	c := capacityOf(nc)
	c.mu.Lock()
	defer c.mu.Unlock()
	return Limits{Messages: c.messages, Bytes: c.bytes, Room: room}
}

// PartSize returns the size of the parts in which to send a payload. On a slow link they are smaller
// than a message could be, as long as they fill no more than half of a batch.
func (l Limits) PartSize(payload int) int {
	smallest := 2*payload/l.Messages + 1
	return min(l.Room, max(l.Bytes, smallest))
}

// capacity is what has been learned of one connection's server and link.
type capacity struct {
	mu              sync.Mutex
	messages, bytes int
	readFailedAt    time.Time
}

// capacities holds a *capacity for each connection. Connections belong to the host program, so the
// keys are weak pointers, and an entry goes when its connection is collected.
var capacities sync.Map

func capacityOf(nc *nats.Conn) *capacity {
	key := weak.Make(nc)
	found, known := capacities.LoadOrStore(key, &capacity{messages: MaxBatch, bytes: firstBatchBytes})
	if !known {
		runtime.AddCleanup(nc, func(key weak.Pointer[nats.Conn]) { capacities.Delete(key) }, key)
	}
	return found.(*capacity)
}

// noteTooMany takes the most messages that the server allows in a batch.
func (c *capacity) noteTooMany(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.messages = max(limit, 1)
}

// noteCommit takes how long a batch of a size took to be stored, or to go unanswered.
func (c *capacity) noteCommit(size int, took time.Duration, answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A small batch says nothing of the link: if it is slow, the server is.
	if size < max(c.bytes/4, minBatchBytes/2) {
		return
	}
	fits := int(float64(size) * batchTime.Seconds() / max(took.Seconds(), 0.001))
	switch {
	case answered:
		c.bytes = min(fits, 2*c.bytes)
	case took > batchTime:
		c.bytes = min(fits, c.bytes) / 4
	}
	c.bytes = min(max(c.bytes, minBatchBytes), BatchBytes)
}

// noteReadFailure takes the failure of a reader, which may have asked for more than the link carries
// between two pings. slow says that the link was seen to be the cause.
func (c *capacity) noteReadFailure(slow bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readFailedAt = time.Now()
	if slow {
		c.bytes = minBatchBytes
	}
}

// pull is how a reader asks for messages.
type pull struct {
	messages, bytes int
	// heartbeat is how often the consumer shows that it is there.
	heartbeat time.Duration
}

func pullFor(nc *nats.Conn) pull {
	// A stream delivers nothing while it commits a batch, so the buffer holds two of the largest.
	// In a cluster, a consumer's server can go while the connection holds, so its beats are frequent.
	p := pull{messages: 2 * PrivateMaxBatch, bytes: 4 * BatchBytes, heartbeat: 2 * time.Second}
	if IsPrivate(nc) {
		p.heartbeat = 2 * IdleAfter // each beat wakes an idle machine
		return p
	}
	oneMessage := int(nc.MaxPayload()) + headerRoom
	c := capacityOf(nc)
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readFailedAt) < narrowFor {
		p.bytes = oneMessage
	}
	if c.bytes == minBatchBytes {
		p.bytes = oneMessage
		p.heartbeat = 2 * IdleAfter
	}
	return p
}

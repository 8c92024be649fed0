package stream

import "github.com/nats-io/nats.go"

const (
	// MaxBatch is the most messages that a server takes in one atomic batch by default.
	MaxBatch = 1000
	// PrivateMaxBatch is that of the private daemon's server. A server that stands alone stages each
	// batch in a store of its own, so larger ones make an import about a tenth quicker.
	PrivateMaxBatch = 4000
	// PrivateServer is the name of that server. A client is told a server's name, but not its limit.
	PrivateServer = "tasklog-private-daemon"
	// BatchBytes is where a batch should be cut, if it can be.
	BatchBytes = 4 << 20

	// headerRoom is kept free in every message, because the payload limit counts headers.
	headerRoom = 4 << 10
	// maxPiece keeps pieces within a reader's buffer on servers with a raised payload limit.
	maxPiece = 1 << 20
)

// BatchLimit returns how many messages fit in one atomic batch.
func BatchLimit(nc *nats.Conn) int {
	if nc.ConnectedServerName() == PrivateServer {
		return PrivateMaxBatch
	}
	return MaxBatch
}

// Room returns how much data fits in one message.
func Room(nc *nats.Conn) int {
	return max(int(min(nc.MaxPayload(), maxPiece))-headerRoom, headerRoom)
}

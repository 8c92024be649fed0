package index

import (
	"sync"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// Index answers queries over one generation of views. It is safe for concurrent use, but only one
// goroutine may call Follow.
type Index struct {
	Generation views.Generation
	// OnDamage, if it is set before the index is used, is called for each damaged or missing record.
	OnDamage func(error)
	// OnPause, if it is set before the index is used, is called by Follow after each checkpoint, and every few
	// seconds while no message comes. The index does not change until it returns.
	OnPause func()

	store views.Store

	// mu guards the fields below.
	mu sync.RWMutex
	*table
	// revision is the stream sequence of the last record or checkpoint that was applied.
	revision uint64
	// checkpoint is the latest one up to which the index holds everything. Its revision never exceeds
	// the index's own.
	checkpoint views.Checkpoint
	cache      recordCache
	// advanced is closed and replaced whenever the index reads a checkpoint.
	advanced chan struct{}
}

// New returns an empty index of a generation.
func New(store views.Store, generation views.Generation) *Index {
	return &Index{
		Generation: generation,
		store:      store,
		table:      newTable(0),
		advanced:   make(chan struct{}),
	}
}

// Checkpoint returns how much of the log the index holds, and a channel that closes when that changes.
// The checkpoint's revision is 0 until the index has loaded.
func (x *Index) Checkpoint() (views.Checkpoint, <-chan struct{}) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.checkpoint, x.advanced
}

// reportDamage calls OnDamage, and returns the error for a query that has met the damage.
func (x *Index) reportDamage(err error) error {
	if x.OnDamage != nil {
		x.OnDamage(err)
	}
	return protocol.ErrUnavailable.Withf("%v; they are being rebuilt", err)
}

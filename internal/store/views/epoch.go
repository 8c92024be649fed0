package views

import (
	"crypto/rand"
	"slices"
	"strings"
)

// maxEpochs is how many epochs a checkpoint remembers. A reader that is further behind starts afresh.
const maxEpochs = 32

// Epoch is a series of commits that one projector made without interruption.
//
// After a restore or a lost tail, NATS gives a stream's revisions to other records, so a revision alone does
// not identify a checkpoint. Each projector that takes over a generation therefore begins an epoch with a
// random name, and a reader remembers the epoch together with its revision. If the reader's history has been
// abandoned, the stream either lacks that epoch or shows that it ended before that revision.
type Epoch struct {
	Name string `json:"n"`
	// After is the revision of the last checkpoint before the epoch.
	After uint64 `json:"a"`
}

// Mark identifies a checkpoint in the history of a generation.
type Mark struct {
	Epoch    string
	Revision uint64
}

// BeginEpoch makes the next commit the first of an epoch.
func (c *Checkpoint) BeginEpoch() {
	dropped := max(len(c.Epochs)+1-maxEpochs, 0)
	epoch := Epoch{Name: strings.ToLower(rand.Text()[:6]), After: c.Revision}
	c.Epochs = append(slices.Clone(c.Epochs[dropped:]), epoch) // Copies of the checkpoint share the old array.
}

// Mark returns the checkpoint's own mark.
func (c *Checkpoint) Mark() Mark {
	mark := Mark{Revision: c.Revision}
	if len(c.Epochs) > 0 {
		mark.Epoch = c.Epochs[len(c.Epochs)-1].Name
	}
	return mark
}

// Follows reports whether the checkpoint is the marked one, or one of its successors.
func (c *Checkpoint) Follows(mark Mark) bool {
	if mark.Epoch == "" {
		// The reader has seen no checkpoint, or only those of the first release, which have no epochs.
		return mark.Revision <= c.Revision
	}
	i := slices.IndexFunc(c.Epochs, func(e Epoch) bool { return e.Name == mark.Epoch })
	if i < 0 {
		return false
	}
	epochEnd := c.Revision
	if i+1 < len(c.Epochs) {
		epochEnd = c.Epochs[i+1].After
	}
	return mark.Revision <= epochEnd
}

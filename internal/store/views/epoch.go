package views

import (
	"crypto/rand"
	"slices"
	"strings"
)

// After a restore or a lost tail, NATS gives a stream's revisions to other records. So each projector
// that takes up a generation begins an epoch with a random name, and a reader remembers the epoch with
// its revision. A history that was abandoned has an epoch, or a stretch of one, that the stream lacks.

// maxEpochs is how many epochs a checkpoint remembers. A reader that is further behind starts afresh.
const maxEpochs = 32

// Epoch is the commits that one projector made in a row.
type Epoch struct {
	Name string `json:"n"`
	// After is the revision of the checkpoint from which it went on.
	After uint64 `json:"a"`
}

// Mark names a checkpoint in the history of a generation.
type Mark struct {
	Epoch    string
	Revision uint64
}

// BeginEpoch makes the next commit the first of an epoch.
func (c *Checkpoint) BeginEpoch() {
	kept := c.Epochs[max(len(c.Epochs)+1-maxEpochs, 0):]
	c.Epochs = append(slices.Clone(kept), Epoch{Name: strings.ToLower(rand.Text()[:6]), After: c.Revision})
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
	if mark.Epoch == "" { // the reader has seen no checkpoint, or the projector is of the first release
		return mark.Revision <= c.Revision
	}
	i := slices.IndexFunc(c.Epochs, func(e Epoch) bool { return e.Name == mark.Epoch })
	switch {
	case i < 0:
		return false
	case i == len(c.Epochs)-1:
		return mark.Revision <= c.Revision
	}
	return mark.Revision <= c.Epochs[i+1].After
}

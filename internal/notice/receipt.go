package notice

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// receipt records the latest alert of one kind that a name has had for one task. A position cannot do that,
// because alerts have no fixed order: they come about as time passes, and depend on each reader's thresholds.
//
// A receipt is written only under the name's lease. So one that was read after the position stays valid for as
// long as that position does.
type receipt struct {
	// ID is the notice's, or empty if that was put back.
	ID string `json:"id"`
	// WriteID tells a writer whose acknowledgement was lost whether its write took effect.
	WriteID string `json:"write"`
}

// receiptKey is one token after "notices.", like the key of a position, so the same permission covers it.
// An escaped name has no colon.
func (r *Reader) receiptKey(task string, kind Kind) control.Key[receipt] {
	return control.Key[receipt](fmt.Sprintf("notices.%s:%s:%s", eventlog.Escape(r.Name), task, kind))
}

// hasReceipt reports whether the name has had the alert with an id. It also returns the revision of the receipt.
func (r *Reader) hasReceipt(ctx context.Context, task string, kind Kind, id string) (has bool, revision uint64, err error) {
	var stored receipt
	err = r.retry(ctx, func() (err error) {
		stored, revision, err = r.receiptKey(task, kind).Get(ctx, r.store)
		return err
	})
	return stored.ID == id, revision, err
}

// writeReceipt replaces the receipt that an alert was checked against. It fails with errStalePosition if another
// reader has done so first, which takes a lease that ran out.
func (r *Reader) writeReceipt(ctx context.Context, n *Notice, id string) error {
	ctx, cancel := withGracePeriod(ctx)
	defer cancel()
	key := r.receiptKey(n.ID, n.Notice.Kind)
	next := receipt{ID: id, WriteID: rand.Text()[:writeIDLength]}
	return r.retry(ctx, func() error {
		revision, swapErr := key.Swap(ctx, r.store, next, n.receiptRevision)
		if swapErr == nil {
			n.receiptRevision = revision
			return nil
		}
		stored, revision, readErr := key.Get(ctx, r.store)
		if readErr != nil || revision == n.receiptRevision {
			return swapErr
		}
		if stored != next {
			return errStalePosition
		}
		n.receiptRevision = revision
		return nil
	})
}

// takeAlert writes an alert's receipt and then delivers the alert. If that fails, it takes the receipt back.
func (r *Reader) takeAlert(ctx context.Context, n *Notice, deliver func(*Notice) error) error {
	if err := r.writeReceipt(ctx, n, n.Notice.ID); err != nil {
		return err
	}
	deliverErr := deliver(n)
	if deliverErr == nil {
		return nil
	}
	if err := r.writeReceipt(ctx, n, ""); err != nil {
		return notPutBack(n, deliverErr)
	}
	return deliverErr
}

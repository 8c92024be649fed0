package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
)

// request is work on the store that can be done only while the server is stopped. Its value is the name of
// a file in the home.
//
// A command creates that file, empty, and holds it locked while it prepares. The daemon does the work once
// the lock is free, and then deletes the file. The work is therefore done even if either process is killed
// at any point: the command's death frees the lock, and the next daemon finds the file.
type request string

const (
	checkRequest request = "check.pending"
	wipeRequest  request = "wipe.pending"
)

// wakeSubject makes the daemon start a round of maintenance, and so look for requests, at once.
const wakeSubject = "tasklog.daemon.look"

// failureFile returns the name of the file that says why the work last failed.
func (r request) failureFile() string { return string(r) + ".failed" }

// isDue reports whether the work has been requested by a command that has since finished preparing, or died.
func (h Home) isDue(r request) bool {
	lock := flock.New(h.Path(string(r)), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryLock() // It fails if there is no file, and so no request.
	return free
}

// finish removes a request, and records whether its work failed. Errors are ignored, because these files
// are the only way to tell the waiting command anything.
func (h Home) finish(r request, failure error) {
	if failure == nil {
		_ = os.Remove(h.Path(r.failureFile()))
		_ = os.Remove(h.Path(string(r)))
		return
	}
	_ = os.WriteFile(h.Path(string(r)), []byte(failure.Error()), 0o600)
	_ = os.Rename(h.Path(string(r)), h.Path(r.failureFile()))
}

// submit creates a request, calls prepare, and then waits until the daemon has done the work.
func (h Home) submit(ctx context.Context, nc *nats.Conn, r request, prepare func() error) error {
	probeCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := nc.RequestWithContext(probeCtx, wakeSubject, nil); errors.Is(err, nats.ErrNoResponders) {
		return errors.New("the daemon is of an earlier release; restart it")
	}
	lock, err := h.lockRequest(ctx, r)
	if err != nil {
		return err
	}
	prepareErr := prepare()
	if err := errors.Join(prepareErr, lock.Close()); err != nil {
		return err
	}
	_ = nc.Publish(wakeSubject, nil) // If this is lost, the daemon finds the request in its next round.
	return h.awaitRequest(ctx, r)
}

// lockRequest creates the file of a request, and returns a shared lock on it.
func (h Home) lockRequest(ctx context.Context, r request) (*flock.Flock, error) {
	lock := flock.New(h.Path(string(r)))
	for {
		if _, err := lock.TryRLockContext(ctx, pollInterval); err != nil {
			return nil, err
		}
		// The file may be that of an earlier request, which the daemon is working on and will delete.
		// Ensure waits for such work to end.
		if _, err := h.Ensure(ctx); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		if exists(lock.Path()) {
			return lock, nil
		}
		lock.Close()
	}
}

// awaitRequest waits until the work is done and the daemon serves again, and returns the work's error.
// If the daemon dies meanwhile, it starts another.
func (h Home) awaitRequest(ctx context.Context, r request) error {
	for {
		time.Sleep(pollInterval)
		pending := exists(h.Path(string(r)))
		if _, err := h.Ensure(ctx); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		if !pending {
			return h.failure(r)
		}
	}
}

// failure returns why the work of a request last failed, or nil if it did not.
func (h Home) failure(r request) error {
	cause, err := os.ReadFile(h.Path(r.failureFile()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.New(cmp.Or(string(cause), "see "+h.Path(logFile)))
}

// RepairStore has the daemon read every file of its store, and repair those that are damaged.
func (h Home) RepairStore(ctx context.Context, nc *nats.Conn) error {
	return h.submit(ctx, nc, checkRequest, func() error { return nil })
}

// Wipe calls prune, and then has the daemon remove the bytes of every pruned run from the home. If prune
// fails or this process is killed, the daemon still does so for the runs that were pruned by then.
func (h Home) Wipe(ctx context.Context, nc *nats.Conn, prune func() error) error {
	var pruneErr error
	err := h.submit(ctx, nc, wipeRequest, func() error {
		pruneErr = prune()
		return nil
	})
	if err != nil {
		err = fmt.Errorf("the wipe did not finish: %w", err)
	}
	return errors.Join(pruneErr, err)
}

// WipeFailure returns why the latest wipe failed, or nil.
func (h Home) WipeFailure() error { return h.failure(wipeRequest) }

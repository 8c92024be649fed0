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

// Some work on the store can be done only while its server is stopped. A command asks for it with an
// empty file, which it holds locked until it is ready. The daemon does the work once the lock is free,
// and then deletes the file. So the work gets done whichever of the two is killed, and whenever.

// request is the name of such a file.
type request string

const (
	checkRequest request = "check.pending"
	wipeRequest  request = "wipe.pending"
	// lookSubject makes the daemon look for requests at once.
	lookSubject = "tasklog.daemon.look"
)

// failureFile holds why the work last failed.
func (r request) failureFile() string { return string(r) + ".failed" }

// isDue reports whether work has been asked for by a command that is ready, or gone.
func (h Home) isDue(r request) bool {
	lock := flock.New(h.Path(string(r)), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryLock() // without a file there is no request
	return free
}

func (h Home) finish(r request, failure error) {
	// The command that waits goes by these files, and there is nobody else to tell if they cannot be changed.
	if failure == nil {
		_ = os.Remove(h.Path(r.failureFile()))
		_ = os.Remove(h.Path(string(r)))
		return
	}
	_ = os.WriteFile(h.Path(string(r)), []byte(failure.Error()), 0o600)
	_ = os.Rename(h.Path(string(r)), h.Path(r.failureFile()))
}

// ask calls prepare, then has the daemon do some work, and waits until it has.
func (h Home) ask(ctx context.Context, nc *nats.Conn, r request, prepare func() error) error {
	attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := nc.RequestWithContext(attempt, lookSubject, nil); errors.Is(err, nats.ErrNoResponders) {
		return errors.New("the daemon is of an earlier release; restart it")
	}
	lock := flock.New(h.Path(string(r)))
	// The daemon may delete the file of an earlier request just as this one locks it.
	for locked := false; !locked; {
		if _, err := lock.TryRLockContext(ctx, poll); err != nil {
			return err
		}
		if _, err := h.Ensure(ctx); err != nil { // this waits for work that is under way
			return errors.Join(err, lock.Close())
		}
		if locked = exists(lock.Path()); !locked {
			lock.Close()
		}
	}
	if err := errors.Join(prepare(), lock.Close()); err != nil {
		return err
	}

	_ = nc.Publish(lookSubject, nil) // the daemon also looks by itself
	for pending := true; pending; {
		time.Sleep(poll)
		pending = exists(lock.Path())
		if _, err := h.Ensure(ctx); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
	}
	return h.failure(r)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (h Home) failure(r request) error {
	cause, err := os.ReadFile(h.Path(r.failureFile()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.New(cmp.Or(string(cause), "see "+h.Path(logFile)))
}

// Check has the daemon read every file of its store, and mend those that are damaged.
func (h Home) Check(ctx context.Context, nc *nats.Conn) error {
	return h.ask(ctx, nc, checkRequest, func() error { return nil })
}

// Wipe calls prune, and then has the daemon remove the bytes of every pruned run from the home. If prune
// fails or this process is killed, the daemon still does so for the runs that were pruned by then.
func (h Home) Wipe(ctx context.Context, nc *nats.Conn, prune func() error) error {
	var pruneErr error
	err := h.ask(ctx, nc, wipeRequest, func() error {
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

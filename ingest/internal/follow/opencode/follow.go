package opencode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/opencode"
)

const (
	// maxBacklog is how many lines of the stream may queue up while the follower makes requests.
	maxBacklog = 4096

	defaultGracePeriod = 5 * time.Second
	defaultIdleTimeout = 10 * time.Minute
	defaultRetryDelay  = 30 * time.Second
)

// Config is the settings of [Follow].
type Config struct {
	Target Target
	// Options has the labels and the redaction.
	Options decode.Options
	Sink    appender.Sink
	// ControlConn delivers the connection on which to receive control requests, once there is one.
	ControlConn <-chan *nats.Conn
	// CheckpointDir is the folder that keeps a checkpoint for each server and LogName. If it is empty, what
	// happens between two followers is missed, and nothing keeps two from running at once.
	CheckpointDir string
	LogName       string
	// Notify is given messages for the user.
	Notify func(format string, args ...any)

	// Each of the durations below has a default, which is used if it is 0.

	// GracePeriod is how long runs stay open without a server, so that a brief outage ends no task.
	GracePeriod time.Duration
	// IdleTimeout is how long a run goes without frames before it is closed or, if it has open tasks, checked.
	IdleTimeout time.Duration
	// RetryDelay is the pause after a catch-up that failed.
	RetryDelay time.Duration
}

// follower is the state of [Follow]. Only the goroutine of Follow changes its fields.
type follower struct {
	config         Config
	checkpointFile *checkpointFile
	runs           *runTracker

	// mu guards conn, selector and the selector's state, because control requests use them from other goroutines.
	mu sync.Mutex
	// conn is nil while the server is unreachable.
	conn *connection
	// selector, protocol and decoder are nil before the first connection. They are replaced together if the
	// server comes back as another version.
	selector *opencode.Selector
	protocol *opencode.Protocol
	decoder  *decode.Decoder

	// lastEventAt is the time of the latest event, by the server's clock.
	lastEventAt time.Time
	// serverProcess identifies the server's process at the last full catch-up. It is empty if that is unknown.
	serverProcess string
	// inherited holds the open tasks of an earlier follower or selector, until a catch-up has checked them.
	inherited []opencode.Task
	// unchecked holds the lives that were open when the connection was made, until a catch-up has checked them.
	unchecked map[string]bool
	// missedSince is the time from which events may have been missed. It is zero if no catch-up is pending.
	missedSince time.Time
	// retryAt is the earliest time at which to retry a pending catch-up.
	retryAt        time.Time
	disconnectedAt time.Time

	// lastWarning is the latest problem that the user was told of.
	lastWarning string
	// notesShown is how many of the decoder's notes the user has been given.
	notesShown int
}

// Follow records a server until ctx ends, and then closes its runs. It waits for a server that is unreachable.
// If the target has a URL, Follow fails when the first server to answer there is not opencode or denies access.
func Follow(ctx context.Context, config Config) error {
	config.GracePeriod = cmp.Or(config.GracePeriod, defaultGracePeriod)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, defaultIdleTimeout)
	config.RetryDelay = cmp.Or(config.RetryDelay, defaultRetryDelay)
	f := &follower{config: config}
	if err := f.acquireCheckpoint(ctx); err != nil {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being told to stop while waiting is not a failure.
		}
		return err
	}

	followErr := f.follow(ctx)
	closeErr := f.closeAllRuns()
	saveErr := f.saveCheckpoint()
	return errors.Join(followErr, closeErr, saveErr, f.checkpointFile.close())
}

// acquireCheckpoint waits until the server's address is known and no other follower records it. It then
// resumes from the checkpoint of the previous follower.
func (f *follower) acquireCheckpoint(ctx context.Context) error {
	addr, err := f.awaitAddress(ctx)
	if err != nil {
		return err
	}
	f.checkpointFile, err = openCheckpointFile(ctx, f.config.CheckpointDir, addr.canonical()+" "+f.config.LogName, func() {
		f.config.Notify("another tasklog follows %s already; this one takes over when that ends", addr.base)
	})
	if err != nil {
		return err
	}
	saved, err := f.checkpointFile.load()
	if err != nil {
		f.config.Notify("the checkpoint cannot be read, so what happened since the last follower stopped is not recorded: %v", err)
	}
	f.lastEventAt = saved.CompleteUntil
	f.serverProcess = saved.ServerProcess
	f.inherited = saved.OpenTasks
	return nil
}

// awaitAddress waits until the target can be resolved. It fails only if ctx ends.
func (f *follower) awaitAddress(ctx context.Context) (address, error) {
	var delay backoff.Delay
	for {
		addr, err := f.config.Target.resolve()
		if err == nil {
			return addr, nil
		}
		f.warn(fmt.Errorf("waiting for opencode: %w", err))
		if err := delay.Wait(ctx); err != nil {
			return address{}, err
		}
	}
}

func (f *follower) saveCheckpoint() error {
	return f.checkpointFile.save(checkpoint{
		CompleteUntil: cmp.Or(f.missedSince, f.lastEventAt),
		ServerProcess: f.serverProcess,
		OpenTasks:     f.openTasks(),
	})
}

// follow is the main loop. It returns when ctx ends or recording fails, and has stopped reading the stream by then.
func (f *follower) follow(ctx context.Context) error {
	var streamReader sync.WaitGroup
	defer streamReader.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.runs = newRunTracker(ctx, f.config.Sink, f.handleControl, f.warn)
	updates := make(chan streamUpdate, maxBacklog)
	streamReader.Go(func() { readStream(ctx, f.config.Target, updates) })

	tick := time.Tick(min(time.Second, f.config.GracePeriod, f.config.IdleTimeout, f.config.RetryDelay))
	var err error
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case nc := <-f.config.ControlConn:
			f.runs.setControlConn(nc)
		case update := <-updates:
			err = f.handleUpdate(ctx, update)
		case <-tick:
			err = f.handleTick(ctx)
		}
	}
	return err
}

func (f *follower) handleUpdate(ctx context.Context, update streamUpdate) error {
	switch {
	case update.connected != nil:
		return f.handleConnect(ctx, update.connected)
	case update.err != nil:
		return f.handleStreamError(update.err)
	default:
		return f.handleLine(ctx, update.head, update.piece)
	}
}

// handleConnect starts to use a new connection, and catches up on the time without one.
func (f *follower) handleConnect(ctx context.Context, conn *connection) error {
	selector := f.selector
	if conn.protocol() != f.protocol {
		if err := f.closeAllRuns(); err != nil {
			return err
		}
		f.inherited = f.openTasks()
		f.protocol = conn.protocol()
		selector = f.protocol.NewSelector(ulid.Make().String())
		f.decoder = f.newDecoder(selector, conn.base)
		f.notesShown = 0
	}
	f.mu.Lock()
	f.conn = conn
	f.selector = selector
	f.mu.Unlock()

	f.lastWarning = ""
	f.lastEventAt = cmp.Or(f.lastEventAt, conn.connectedAt)
	f.unchecked = map[string]bool{}
	for _, task := range f.openTasks() {
		f.unchecked[task.Life] = true
	}
	f.markMissed(f.lastEventAt)
	err := f.catchUp(ctx)
	f.config.Notify("following opencode at %s", conn.base)
	return err
}

func (f *follower) newDecoder(selector *opencode.Selector, serverURL string) *decode.Decoder {
	options := f.config.Options
	options.Dialect = f.protocol.Dialect(selector)
	options.Live = func() bool { return true }
	options.Opened.Input = serverURL
	options.Opened.Heartbeat = true
	options.Opened.CanStop = true
	return decode.NewDecoder(f.runs, options)
}

// hasConnected reports whether the follower has ever reached a server.
func (f *follower) hasConnected() bool { return f.protocol != nil }

// handleStreamError handles a connection that broke or could not be made. It returns the error only if
// that shows a mistake in what the user gave, which waiting would not fix.
func (f *follower) handleStreamError(err error) error {
	rejected := errors.Is(err, errDenied) || errors.Is(err, errNotOpencode)
	if !f.hasConnected() && rejected && f.config.Target.URL != nil {
		return err
	}
	if f.conn == nil {
		f.warn(fmt.Errorf("waiting for opencode: %w", err))
		return nil
	}
	f.mu.Lock()
	f.conn = nil
	f.mu.Unlock()
	f.disconnectedAt = time.Now()
	f.config.Notify("lost %v", err) // The error starts with the server's URL.
	return nil
}

// handleLine records one line of the stream, after catching up on whatever should have come before it.
func (f *follower) handleLine(ctx context.Context, head opencode.Head, piece frames.Piece) error {
	_, _, known := f.lookUpSession(head.RequiredSession)
	needsUnknownSession := head.Wanted && head.RequiredSession != "" && !known
	if needsUnknownSession {
		root, err := f.recordAncestry(ctx, head.RequiredSession)
		if err != nil {
			// The line cannot be assigned to a run, so it is dropped, and a later catch-up makes up for it.
			f.markMissed(f.lastEventAt)
			f.scheduleRetry(ctx, err)
			return nil
		}
		// If the unknown session is a subagent's, the stream did not show its launch.
		if root != head.RequiredSession {
			if err := f.catchUpSession(ctx, root, f.lastEventAt); err != nil {
				return err
			}
		}
	}
	if head.SeqSession != "" {
		if err := f.fillSequenceGap(ctx, head); err != nil {
			return err
		}
	}
	if head.At.After(f.lastEventAt) {
		f.lastEventAt = head.At
	}
	if !head.Wanted {
		return nil
	}
	return f.record(piece)
}

// handleTick saves the checkpoint, and does the work whose time has come.
func (f *follower) handleTick(ctx context.Context) error {
	if !f.hasConnected() {
		return nil
	}
	if err := f.saveCheckpoint(); err != nil {
		f.warn(fmt.Errorf("could not save the follower's checkpoint: %w", err))
	}
	if f.conn == nil {
		if time.Since(f.disconnectedAt) >= f.config.GracePeriod {
			return f.closeAllRuns()
		}
		return nil
	}
	retryIsDue := !f.missedSince.IsZero() && time.Now().After(f.retryAt)
	if retryIsDue {
		return f.catchUp(ctx)
	}
	for _, root := range f.runs.idleFor(f.config.IdleTimeout) {
		if err := f.handleIdleRun(ctx, root); err != nil {
			return err
		}
	}
	return nil
}

// handleIdleRun closes an idle run, unless it has open tasks. Those are checked against the server instead,
// because some endings have no event, as when a session is deleted.
func (f *follower) handleIdleRun(ctx context.Context, root string) error {
	hasOpenTasks := slices.ContainsFunc(f.openTasks(), func(task opencode.Task) bool { return task.Root == root })
	if !hasOpenTasks {
		return f.closeRun(root)
	}
	f.runs.touch(root)
	return f.catchUpSession(ctx, root, f.lastEventAt)
}

// record gives a frame to the decoder, and shows the user any notes that the decoder adds.
func (f *follower) record(piece frames.Piece) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.decoder.Add(piece)
	notes := f.decoder.Tally.Notes
	for f.notesShown < len(notes) {
		f.config.Notify("%s", notes[f.notesShown])
		f.notesShown++
	}
	return err
}

// openTasks returns the tasks whose end has not been seen, including the inherited ones.
func (f *follower) openTasks() []opencode.Task {
	var tasks []opencode.Task
	if f.selector != nil {
		tasks = f.selector.Live()
	}
	for _, inherited := range f.inherited {
		if !slices.ContainsFunc(tasks, func(task opencode.Task) bool { return task.ID == inherited.ID }) {
			tasks = append(tasks, inherited)
		}
	}
	return tasks
}

// lookUpSession is [opencode.Selector.RootOf] under the lock.
func (f *follower) lookUpSession(id string) (root, folder string, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.selector.RootOf(id)
}

func (f *follower) closeRun(root string) error {
	f.mu.Lock()
	f.selector.MarkRunClosed(root)
	f.mu.Unlock()
	return f.decoder.CloseRun(root)
}

// closeAllRuns tries to close every run, and returns the first error.
func (f *follower) closeAllRuns() error {
	var firstErr error
	for _, root := range f.runs.idleFor(0) {
		err := f.closeRun(root)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// warn tells the user of a problem, unless it is the same as the last one.
func (f *follower) warn(err error) {
	if message := err.Error(); message != f.lastWarning {
		f.lastWarning = message
		f.config.Notify("%s", message)
	}
}

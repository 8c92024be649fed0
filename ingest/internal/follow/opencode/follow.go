// Package opencode follows an opencode server: it records the server's event stream, makes up for
// what it missed by asking, and carries out requests to stop tasks or move them to the background.
//
// A session has an open run while it has live tasks or has lately had frames, and while the server
// can be heard. Nothing else is remembered without a bound.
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

// backlog is how many lines may wait while the follower makes requests.
const backlog = 4096

// Config is what [Follow] needs.
type Config struct {
	Target Target
	// Record has the labels and the redaction.
	Record decode.Options
	Sink   appender.Sink
	// Orders gives the connection on which to take requests to stop tasks, whenever there is one.
	Orders <-chan *nats.Conn
	// Dir is where the follower keeps its place, for the log that Log names. If it is empty, what
	// happens between two followers is missed, and nothing keeps two from running at once.
	Dir, Log string
	// Tell is given messages for the user.
	Tell func(format string, args ...any)

	// Grace is how long runs stay open without a server, so that a brief break ends no task.
	// Quiet is how long a run goes without frames before it is closed, or its tasks are checked.
	// Retry is the pause after a catch-up that failed. All have defaults.
	Grace, Quiet, Retry time.Duration
}

type follower struct {
	Config
	ledger *ledger

	// mu guards what orders read: the connection and the selector. Only the follower's own
	// goroutine changes them.
	mu       sync.Mutex
	conn     *connection
	selector *opencode.Selector
	protocol *opencode.Protocol
	decoder  *decode.Decoder
	runs     *runs

	// heard is the time of the latest event, and process the server's at the latest catch-up.
	heard   time.Time
	process string
	// inherited holds the open tasks of an earlier follower, until they have been looked for.
	inherited []opencode.Task
	// unchecked holds the lives that were open when the connection was made, until they are checked.
	unchecked map[string]bool
	// missed is the time from which a catch-up is owed, if one is, and due when to try it.
	missed, due time.Time
	// lost is when the connection broke.
	lost time.Time
	// trouble is the latest problem that the user was told of, and noted counts the decoder's.
	trouble string
	noted   int
}

// Follow records a server until ctx ends, and then closes its runs. It waits for a server that is
// away. It fails if the first that it reaches is not opencode, or does not let it in.
func Follow(ctx context.Context, config Config) (err error) {
	config.Grace, config.Quiet = cmp.Or(config.Grace, 5*time.Second), cmp.Or(config.Quiet, 10*time.Minute)
	config.Retry = cmp.Or(config.Retry, 30*time.Second)
	f := &follower{Config: config}
	if err := f.takeOver(ctx); err != nil || f.ledger == nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	f.runs = newRuns(ctx, f.Sink, f.obey, f.complain)
	incoming := make(chan news, backlog)
	var listener sync.WaitGroup
	listener.Go(func() { listen(ctx, f.Target, incoming) })
	defer func() {
		cancel()
		listener.Wait()
		err = errors.Join(err, f.closeRuns(), f.ledger.save(f.place()), f.ledger.close())
	}()

	tick := time.Tick(min(time.Second, f.Grace, f.Quiet, f.Retry))
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case nc := <-f.Orders:
			f.runs.takeOrdersOn(nc)
		case n := <-incoming:
			err = f.take(ctx, n)
		case <-tick:
			err = f.tend(ctx)
		}
	}
	return err
}

// takeOver waits to be the server's one follower, and takes the place of the last. If ctx ends
// first, the follower has no ledger.
func (f *follower) takeOver(ctx context.Context) error {
	at, err := f.Target.locate()
	for delay := (backoff.Delay{}); err != nil; at, err = f.Target.locate() {
		f.complain(fmt.Errorf("waiting for opencode: %w", err))
		if delay.Wait(ctx) != nil {
			return nil //nolint:nilerr // being told to stop is no failure
		}
	}
	ledger, err := openLedger(ctx, f.Dir, at.name()+" "+f.Log, func() {
		f.Tell("another tasklog follows %s already; this one takes over when that ends", at.base)
	})
	if err != nil && ctx.Err() != nil {
		return nil //nolint:nilerr // the same
	} else if err != nil {
		return err
	}
	last, err := ledger.load()
	if err != nil {
		f.Tell("what happened since the last follower is missed: %v", err)
	}
	f.ledger, f.heard, f.process, f.inherited = ledger, last.Heard, last.Process, last.Open
	return nil
}

func (f *follower) place() place {
	return place{Heard: cmp.Or(f.missed, f.heard), Process: f.process, Open: f.open()}
}

// open returns the tasks that have not been heard to end.
func (f *follower) open() (tasks []opencode.Task) {
	if f.selector != nil {
		tasks = f.selector.Live()
	}
	for _, t := range f.inherited {
		if !slices.ContainsFunc(tasks, func(live opencode.Task) bool { return live.ID == t.ID }) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// complain tells the user of a problem, unless it is the one that they know of.
func (f *follower) complain(err error) {
	if err.Error() != f.trouble {
		f.trouble = err.Error()
		f.Tell("%s", f.trouble)
	}
}

func (f *follower) take(ctx context.Context, n news) error {
	switch {
	case n.connection != nil:
		return f.connected(ctx, n.connection)
	case n.err == nil:
		return f.takeLine(ctx, n.head, n.piece)
	case f.protocol == nil && f.Target.URL != nil && (errors.Is(n.err, errDenied) || errors.Is(n.err, errNotOpencode)):
		return n.err
	case f.conn != nil:
		f.mu.Lock()
		f.conn, f.lost = nil, time.Now()
		f.mu.Unlock()
		f.Tell("lost %v", n.err)
	default:
		f.complain(fmt.Errorf("waiting for opencode: %w", n.err))
	}
	return nil
}

func (f *follower) connected(ctx context.Context, c *connection) error {
	selector := f.selector
	if c.protocol() != f.protocol {
		if err := f.closeRuns(); err != nil {
			return err
		}
		f.inherited, f.protocol = f.open(), c.protocol()
		selector = f.protocol.NewSelector(ulid.Make().String())
		options := f.Record
		options.Dialect, options.Live = f.protocol.Dialect(selector), func() bool { return true }
		options.Opened.Input, options.Opened.Heartbeat, options.Opened.CanStop = c.base, true, true
		f.decoder, f.noted = decode.NewDecoder(f.runs, options), 0
	}
	f.mu.Lock()
	f.conn, f.selector = c, selector
	f.mu.Unlock()
	f.trouble, f.heard = "", cmp.Or(f.heard, c.began)
	f.unchecked = map[string]bool{}
	for _, t := range f.open() {
		f.unchecked[t.Life] = true
	}
	f.owe(f.heard)
	err := f.catchUp(ctx)
	f.Tell("following opencode at %s", c.base)
	return err
}

func (f *follower) takeLine(ctx context.Context, head opencode.Head, piece frames.Piece) error {
	if _, _, known := f.where(head.Needs); head.Wanted && head.Needs != "" && !known {
		root, err := f.introduce(ctx, head.Needs)
		if err != nil { // the catch-up makes up for the line
			f.owe(f.heard)
			f.postpone(ctx, err)
			return nil
		}
		// A subagent was at work before its launch could be heard.
		if root != head.Needs {
			if err := f.catchUpOn(ctx, root, f.heard); err != nil {
				return err
			}
		}
	}
	if head.Counted != "" {
		root, _, _ := f.where(head.Counted)
		if lacking, since := f.runs.count(root, head); lacking > 0 {
			if err := cmp.Or(f.decoder.Gap(root, lacking), f.catchUpOn(ctx, root, since)); err != nil {
				return err
			}
		}
	}
	if head.At.After(f.heard) {
		f.heard = head.At
	}
	if !head.Wanted {
		return nil
	}
	return f.add(piece)
}

func (f *follower) where(session string) (root, folder string, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.selector.Session(session)
}

func (f *follower) add(piece frames.Piece) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.decoder.Add(piece)
	for ; f.noted < len(f.decoder.Tally.Notes); f.noted++ {
		f.Tell("%s", f.decoder.Tally.Notes[f.noted])
	}
	return err
}

// tend does what waits on the clock.
func (f *follower) tend(ctx context.Context) error {
	if f.protocol == nil {
		return nil
	}
	if err := f.ledger.save(f.place()); err != nil {
		f.complain(fmt.Errorf("could not keep the follower's place: %w", err))
	}
	switch {
	case f.conn == nil && time.Since(f.lost) >= f.Grace:
		return f.closeRuns()
	case f.conn == nil:
		return nil
	case !f.missed.IsZero() && time.Now().After(f.due):
		return f.catchUp(ctx)
	}
	for _, root := range f.runs.quietFor(f.Quiet) {
		var err error
		// Some endings have no event, as when a session is deleted.
		if slices.ContainsFunc(f.open(), func(t opencode.Task) bool { return t.Root == root }) {
			f.runs.touch(root)
			err = f.catchUpOn(ctx, root, f.heard)
		} else {
			err = f.closeRun(root)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) closeRun(root string) error {
	f.mu.Lock()
	f.selector.Closed(root)
	f.mu.Unlock()
	return f.decoder.CloseRun(root)
}

func (f *follower) closeRuns() (err error) {
	for _, root := range f.runs.quietFor(0) {
		err = cmp.Or(err, f.closeRun(root))
	}
	return err
}

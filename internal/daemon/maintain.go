package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tasklog-dev/tasklog/internal/backoff"
)

const (
	// maintenanceInterval is the time between two rounds of maintenance, unless the loop is woken.
	// failingInterval takes its place while the server refuses writes.
	maintenanceInterval = 5 * time.Second
	failingInterval     = time.Second
	// After a failed write the server is restarted only if minFreeToRestart bytes of the disk are free,
	// and the last restart was more than minRestartInterval ago.
	minFreeToRestart   = 512 << 10
	minRestartInterval = 2 * failingInterval
	// The files of a running server are scanned for damage soon after the daemon's start, and then daily.
	firstScanDelay = time.Minute
	scanInterval   = 24 * time.Hour
)

var errHomeGone = errors.New("TASKLOG_HOME was deleted or replaced")

// maintain is the maintenance loop. Each round restarts the server if there is a reason to, and puts the
// endpoint file and the reserve in place. It returns nil when ctx ends, and an error if the daemon cannot go on.
func (d *Daemon) maintain(ctx context.Context) error {
	damage := d.scanForDamage(ctx)
	var restartedAt time.Time
	var wait time.Duration // The first round starts at once.
	for {
		restartReason := ""
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		case <-d.wake:
		case path := <-damage:
			restartReason = path + " is damaged"
		}
		if !d.ownsHome() {
			return errHomeGone
		}

		wait = maintenanceInterval
		writeErr := d.WriteError()
		switch {
		case d.home.isDue(checkRequest), d.home.isDue(wipeRequest):
			restartReason = "a command asked for a check or a wipe of the store"
		case writeErr != nil && d.worthRestarting(restartedAt):
			restartReason = writeErr.Error()
		case writeErr != nil:
			wait = failingInterval
		}
		if restartReason != "" {
			if err := d.restartServer(restartReason); err != nil {
				return fmt.Errorf("restart the NATS server: %w", err)
			}
			restartedAt = time.Now()
		}
		d.ensureEndpoint()
		d.refillReserve()
	}
}

// worthRestarting reports whether a restart has a chance of making the server take writes again.
func (d *Daemon) worthRestarting(lastRestart time.Time) bool {
	return d.FreeBytes() >= minFreeToRestart && time.Since(lastRestart) > minRestartInterval
}

// wakeMaintenance makes the maintenance loop start a round soon. It never blocks.
func (d *Daemon) wakeMaintenance() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// scanForDamage reads the store's files from time to time until ctx ends, and sends the path of a damaged one.
func (d *Daemon) scanForDamage(ctx context.Context) <-chan string {
	found := make(chan string, 1)
	go func() {
		for wait := firstScanDelay; ; wait = scanInterval {
			if err := backoff.Sleep(ctx, wait); err != nil {
				return
			}
			// The error is ignored, because a store that cannot be listed also fails elsewhere.
			if path, _ := d.home.store().FindDamage(ctx); path != "" {
				select {
				case found <- path:
				default:
				}
			}
		}
	}()
	return found
}

// restartServer repairs the store between a stop and a start of the server. The daemon keeps its lock and
// its address, so clients reconnect, and new commands wait as they do for a daemon that is starting.
func (d *Daemon) restartServer(reason string) error {
	d.logger.Warn("restarting the NATS server", "reason", reason)
	// The endpoint file is hidden by a rename, because renaming it back needs no free space. If this
	// fails, ensureEndpoint still puts the right file in place afterwards.
	_ = os.Rename(d.home.Path(endpointFile), d.home.Path(endpointFile+stagedSuffix))
	d.stopServer()
	if err := d.prepareStore(checkAlways); err != nil {
		return err
	}
	if err := d.startServer(); err != nil {
		return err
	}
	d.awaitProjector(context.Background())
	return nil
}

// ensureEndpoint publishes the endpoint, unless the file is already correct or the daemon is stopping.
func (d *Daemon) ensureEndpoint() {
	d.endpointMu.Lock()
	defer d.endpointMu.Unlock()
	path := d.home.Path(endpointFile)
	if d.withdrawn || d.isEndpointIn(path) {
		return
	}
	if !d.isEndpointIn(path + stagedSuffix) {
		if err := stageJSON(path, d.Endpoint); err != nil {
			d.logger.Error("commands cannot find the daemon", "cause", err)
			return
		}
	}
	_ = publishStaged(path) // If this fails, the next round tries again.
}

// isEndpointIn reports whether the file at path holds this daemon's endpoint.
func (d *Daemon) isEndpointIn(path string) bool {
	endpoint, err := readJSON[Endpoint](path)
	return err == nil && endpoint == d.Endpoint
}

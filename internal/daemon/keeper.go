package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	// lookEvery is how often the keeper looks around unless it is woken, and lookSoon how often it does
	// while the server takes no writes.
	lookEvery = 5 * time.Second
	lookSoon  = time.Second
	// roomToRestart is how much of the disk must be free for a restart to be worth trying.
	roomToRestart = 512 << 10
	// The files of a running server are checked soon after its start, and then daily.
	firstCheckAfter = time.Minute
	checkEvery      = 24 * time.Hour
)

var errHomeGone = errors.New("its home was deleted or replaced")

// keep looks after the home and the server until ctx ends, or until the daemon cannot go on.
func (d *Daemon) keep(ctx context.Context) error {
	damage := d.findDamage(ctx)
	var restartedAt time.Time
	for wait := time.Duration(0); ; {
		reason := ""
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		case <-d.wake:
		case path := <-damage:
			reason = path + " is damaged"
		}
		if !d.ownsHome() {
			return errHomeGone
		}

		wait = lookEvery
		failure := d.WriteError()
		switch {
		case d.home.isDue(checkRequest), d.home.isDue(wipeRequest):
			reason = "a command asked for work on the store's files"
		case failure != nil && d.Free() >= roomToRestart && time.Since(restartedAt) > 2*lookSoon:
			reason = failure.Error()
		case failure != nil:
			wait = lookSoon
		}
		if reason != "" {
			if err := d.restartServer(reason); err != nil {
				return fmt.Errorf("restart the NATS server: %w", err)
			}
			restartedAt = time.Now()
		}
		d.keepEndpoint()
		d.keepReserve()
	}
}

func (d *Daemon) wakeKeeper() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// findDamage checks the store's files from time to time, and sends the path of one that is damaged.
func (d *Daemon) findDamage(ctx context.Context) <-chan string {
	found := make(chan string, 1)
	go func() {
		for wait := firstCheckAfter; ; wait = checkEvery {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			if path, _ := d.home.store().FindDamage(ctx); path != "" { // a store that cannot be listed fails elsewhere
				select {
				case found <- path:
				default:
				}
			}
		}
	}()
	return found
}

// restartServer mends the store between a stop and a start of the server. The daemon keeps its lock and
// its address, so clients reconnect, and new commands wait as they do for a daemon that is starting.
func (d *Daemon) restartServer(reason string) error {
	d.logger.Warn("the NATS server is restarted", "reason", reason)
	// Renaming the file and back needs no room on the disk. keepEndpoint mends whatever fails here.
	_ = os.Rename(d.home.Path(endpointFile), d.home.Path(endpointFile+stagedSuffix))
	d.stopServer()
	if err := d.prepareStore(true); err != nil {
		return err
	}
	if err := d.startServer(); err != nil {
		return err
	}
	d.awaitProjector(context.Background())
	return nil
}

// keepEndpoint publishes the endpoint, unless the file is as it should be or the daemon is stopping.
func (d *Daemon) keepEndpoint() {
	d.publishing.Lock()
	defer d.publishing.Unlock()
	path := d.home.Path(endpointFile)
	if published, err := readJSON[Endpoint](path); d.withdrawn || err == nil && published == d.Endpoint {
		return
	}
	if staged, err := readJSON[Endpoint](path + stagedSuffix); err != nil || staged != d.Endpoint {
		if err := stageJSON(path, d.Endpoint); err != nil {
			d.logger.Error("commands cannot find the daemon", "cause", err)
			return
		}
	}
	_ = publishStaged(path) // the next look tries again
}

package storedir

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// Wipe removes the bytes of every pruned run from the store, and returns those runs. NATS only marks a
// purged message as deleted. The server must not be running, and the store must have been repaired.
//
// The log keeps its sequences and its records of erasures. The views are deleted, since their blocks hold
// earlier revisions too. It can be interrupted anywhere, and run again.
func (d Dir) Wipe() ([]eventlog.Run, error) {
	log := d.stream(eventlog.Stream)
	blocks, err := log.blocks()
	if err != nil {
		return nil, err
	}
	// A run's erasure comes after the messages that it covers, so one pass backwards meets it first.
	erased := map[eventlog.Run]bool{}
	var buffer bytes.Buffer
	for _, b := range slices.Backward(blocks) {
		c, _, err := b.read(&buffer)
		if err != nil {
			return nil, err
		}
		var kept []record
		for _, r := range slices.Backward(c.records) {
			run, kind := eventlog.ParseSubject(string(r.subject()))
			if kind == tasklog.EventErased {
				erased[run] = true
			}
			if kind == tasklog.EventErased || !erased[run] {
				kept = append(kept, r)
			}
		}
		if len(kept) < len(c.records) {
			slices.Reverse(kept)
			if err := b.write(kept); err != nil {
				return nil, err
			}
		}
	}
	if len(erased) == 0 {
		return nil, nil
	}
	// NATS's index must go too, because it names every subject that the log had when it was written.
	indexErr := log.removeIndex()
	viewsErr := d.removeViews()
	return slices.Collect(maps.Keys(erased)), errors.Join(indexErr, viewsErr)
}

// removeViews deletes every generation, and what is left of those whose deletion was interrupted.
func (d Dir) removeViews() error {
	entries, err := readDir(d.streamsPath())
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, views.StreamPrefix):
			err = errors.Join(err, d.stream(name).remove())
		case strings.HasPrefix(name, "."+eventlog.Stream):
			err = errors.Join(err, os.RemoveAll(filepath.Join(d.streamsPath(), name)))
		}
	}
	return err
}

package projector

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// maxExamples is how many of the differing records a verification names.
const maxExamples = 10

// buildAndCompare builds a generation, and reports in job how it differs from the serving one.
func (r *rebuilder) buildAndCompare(ctx context.Context, rebuilt views.Store, job *tasklog.RebuildState) error {
	loop, _, err := r.build(ctx, rebuilt, job)
	if err != nil {
		return err
	}
	if err := loop.commit(ctx); err != nil {
		return err
	}
	serving := views.Open(r.js, r.serving.Name)
	if err := r.alignCheckpoints(ctx, serving, rebuilt); err != nil {
		return err
	}
	differences, err := differingRecords(ctx, serving, rebuilt)
	if err != nil {
		return err
	}
	r.updateState(func() {
		job.Differences = len(differences)
		job.Examples = differences[:min(len(differences), maxExamples)]
	})
	return nil
}

// alignCheckpoints makes two generations hold the same events. The pause of the serving generation may have
// interrupted a commit, or a commit may have landed just after it. Damage is left for the comparison to show.
func (r *rebuilder) alignCheckpoints(ctx context.Context, serving, rebuilt views.Store) error {
	servingLoop := newFoldLoop(r.log, serving)
	if err := servingLoop.resume(ctx); err != nil && !needsRebuild(err) {
		return err
	}
	rebuiltLoop := newFoldLoop(r.log, rebuilt)
	if err := rebuiltLoop.resume(ctx); err != nil && !errors.Is(err, eventlog.ErrChanged) {
		return err
	}
	return rebuiltLoop.foldUntil(ctx, servingLoop.checkpoint.Seq)
}

// differingRecords returns the sorted names of the records that are not the same in both stores.
func differingRecords(ctx context.Context, a, b views.Store) ([]string, error) {
	// The hashes of the two messages at an address cancel out if the messages are equal.
	unmatched := map[views.Address]uint64{}
	seed := maphash.MakeSeed()
	toggle := func(address views.Address, data []byte) {
		unmatched[address] ^= maphash.Bytes(seed, data)
		if unmatched[address] == 0 {
			delete(unmatched, address)
		}
	}
	for _, store := range []views.Store{a, b} {
		if err := eachPage(ctx, store, toggle); err != nil {
			return nil, err
		}
	}

	var names []string
	for address := range unmatched {
		names = append(names, fmt.Sprintf("%s of session %s", address.Key, address.Session))
	}
	slices.Sort(names)
	return slices.Compact(names), nil // Several pages of one record may differ.
}

// eachPage calls visit with every page of the sessions' records. Nobody may be writing to the store.
func eachPage(ctx context.Context, store views.Store, visit func(views.Address, []byte)) error {
	checkpoint, err := store.Checkpoint(ctx)
	if err != nil || checkpoint.Revision == 0 {
		return err
	}
	reader, err := stream.Read(ctx, store.JS, store.Name, "", 1)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		msg, err := reader.Next()
		if errors.Is(err, stream.ErrIdle) {
			return nil // The rest of the stream is damaged, and shows as differences.
		}
		if err != nil {
			return fmt.Errorf("compare views: %w", err)
		}
		address, isRecord := store.Address(msg.Subject)
		ofSession := isRecord && address.Session != projectorSession
		if ofSession && len(msg.Data) > 0 {
			visit(address, msg.Data)
		}
		if msg.Seq >= checkpoint.Revision {
			return nil
		}
	}
}

package appender

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// postRetryTimeout is how long a post retries while the log takes nothing. It is short, because
	// the poster is waiting, and can try again.
	postRetryTimeout = 5 * time.Second
	// maxPostDelay is the longest pause between attempts.
	maxPostDelay = 100 * time.Millisecond
	// minContestedSteps is the size to which batches shrink while other writers keep coming first.
	minContestedSteps = 32
)

// PostedStep is the step of one posted frame. Its digest covers the frames of its run in the post so far. Its
// position means nothing, because the frame goes wherever its run ends.
type PostedStep struct {
	Step
	// HasID is true if the fold will know a second copy of the frame, so that storing one does no harm.
	HasID bool
}

// Post appends steps, in order, to the ends of their runs, and returns once the log has them all. Any number of
// processes may post to a run at once, and their batches may then alternate.
//
// Nothing is stored if a run was pruned, which gives [ErrErased], or if the log lacks room for all the steps.
// After any other error the log may have the first few. Post itself never stores a frame without an id twice.
func Post(ctx context.Context, js jetstream.JetStream, steps []PostedStep) error {
	p := &posting{appender: New(js), steps: steps, batchSteps: stream.MaxBatch}
	for i := range steps {
		steps[i].Recording.RepeatOpening = false // The run's first post has opened it for all.
	}
	if err := p.retry(ctx, p.prepare); err != nil {
		return err
	}
	for len(p.steps) > 0 {
		if err := p.retry(ctx, p.appendBatch); err != nil {
			return err
		}
	}
	return nil
}

// posting is one call of [Post].
type posting struct {
	appender *Appender
	// steps holds those that are not known to be stored.
	steps []PostedStep
	// batchSteps is the most steps in the next batch. A large batch takes long, and would lose every race
	// with a writer of small ones, so this falls with each conflict.
	batchSteps int
	// inDoubt is true if a failed commit may have stored a frame without an id, and so cannot be repeated.
	inDoubt bool
}

// retry repeats an attempt for as long as that is safe and [RetryTimeout] allows.
func (p *posting) retry(ctx context.Context, attempt func(context.Context) error) error {
	delay := backoff.Delay{Max: maxPostDelay}
	began := time.Now()
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		p.appender.forgetPositions()
		if p.inDoubt || time.Since(began) >= RetryTimeout(err, postRetryTimeout) || delay.Wait(ctx) != nil {
			return err
		}
	}
}

// prepare checks that the log takes all the steps, and leaves out those that it is known to have.
func (p *posting) prepare(ctx context.Context) error {
	all := stepsOf(p.steps)
	for rest := all; len(rest) > 0; {
		loaded, err := p.loadPositions(ctx, rest)
		if err != nil {
			return err
		}
		rest = rest[len(loaded):]
	}
	p.dropRepeats()

	size := 0
	for i := range p.steps {
		size += envelopeSize + len(p.steps[i].Events[0].Data)
	}
	p.appender.quota.refresh(ctx, p.appender.js.Conn(), 0)
	trial := p.appender.quota // Each batch is charged when it is built.
	return trial.spend(size)
}

// dropRepeats serves a retry that follows its first attempt directly. A run then ends in the digest of one of
// the post's steps, and so has that step and those before it. Only frames with ids are left out, because a
// program may well post the same frames without ids twice. The fold ignores the repeats that are not found here.
func (p *posting) dropRepeats() {
	isStored := map[eventlog.Run]bool{}
	var kept []PostedStep
	for _, step := range slices.Backward(p.steps) {
		run := step.Recording.Run
		position := p.appender.positions[run]
		if step.Input.Digest == position.Input.Digest && len(position.Missing) == 0 {
			isStored[run] = true
		}
		if !isStored[run] || !step.HasID {
			kept = append(kept, step)
		}
	}
	slices.Reverse(kept)
	p.steps = kept
}

// appendBatch makes one attempt to store the next steps after whatever their runs hold.
func (p *posting) appendBatch(ctx context.Context) error {
	steps, err := p.loadPositions(ctx, stepsOf(p.steps[:min(len(p.steps), p.batchSteps)]))
	if err != nil {
		return err
	}
	added := map[eventlog.Run]uint64{}
	for i := range steps {
		run := steps[i].Recording.Run
		added[run]++
		steps[i].Input.Position = p.appender.positions[run].Input.Position + added[run]
	}
	b, err := p.appender.buildBatch(ctx, steps, nil)
	if err != nil {
		return err
	}

	p.appender.startCommit(ctx, b)
	err = p.appender.awaitCommit(b)
	switch {
	case err == nil:
		p.steps = p.steps[b.stepCount:]
		p.batchSteps = min(2*p.batchSteps, stream.MaxBatch)
	case stream.IsRefusedForNow(err):
		p.batchSteps = max(b.stepCount/2, minContestedSteps)
	default:
		p.inDoubt = slices.ContainsFunc(p.steps[:b.stepCount], func(step PostedStep) bool { return !step.HasID })
	}
	return err
}

// loadPositions is [Appender.loadPositions], but fails if one of the runs was pruned.
func (p *posting) loadPositions(ctx context.Context, steps []Step) ([]Step, error) {
	steps, err := p.appender.loadPositions(ctx, steps)
	for i := range steps {
		if run := steps[i].Recording.Run; p.appender.positions[run].Erased {
			return nil, fmt.Errorf("session %q takes no more posts from this source, because %w (%s); use another session", run.Session, ErrErased, run.ID)
		}
	}
	return steps, err
}

func stepsOf(posted []PostedStep) []Step {
	steps := make([]Step, len(posted))
	for i := range posted {
		steps[i] = posted[i].Step
	}
	return steps
}

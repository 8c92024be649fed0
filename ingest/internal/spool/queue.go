package spool

import (
	"slices"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// maxInMemory bounds the bytes of the steps that wait in memory while no spool can be written.
const maxInMemory = 16 << 20

// queue holds, in order, the steps of a [Sink] that the log has not taken yet. It keeps them in a spool, and
// falls back on memory if there is no folder for one or a write fails. The sink's mutex guards it.
type queue struct {
	dir Dir
	// file is nil until a spool has been created, which is tried when a step needs one.
	file *spoolFile
	// memory holds steps that come after all of those in file. To keep that order, no new step goes to
	// file while memory has any.
	memory []appender.Step
	// memorySize is the total [appender.Step.Size] of memory.
	memorySize int
}

func (q *queue) hasStepsInFile() bool { return q.file != nil && q.file.backlog() > 0 }

func (q *queue) hasStepsInMemory() bool { return len(q.memory) > 0 }

func (q *queue) isEmpty() bool { return !q.hasStepsInMemory() && !q.hasStepsInFile() }

// isFillingUp reports whether a writer that can wait should do so, to stay well clear of the limits.
func (q *queue) isFillingUp() bool {
	if q.memorySize > maxInMemory/2 {
		return true
	}
	return q.file != nil && q.file.size > min(q.dir.Limit/2, maxInMemory)
}

// location says, for a message to the user, where the newest steps wait. The queue must not be empty.
func (q *queue) location() string {
	if q.hasStepsInMemory() {
		return "memory"
	}
	return q.file.path
}

// push adds a step, and reports false if there is no room for it. The size limit is waived for a run's last
// step, so that dropped frames show as a gap, and when the queue is empty, so that a step of any size can pass.
func (q *queue) push(step appender.Step) bool {
	limited := !step.Last && !q.isEmpty()
	if !q.hasStepsInMemory() && q.ensureFile() {
		if limited && q.file.size+int64(step.Size()) > q.dir.Limit {
			return false
		}
		if err := q.file.write(step); err == nil {
			return true
		}
	}
	if limited && q.memorySize+step.Size() > maxInMemory {
		return false
	}
	q.memory = append(q.memory, step)
	q.memorySize += step.Size()
	return true
}

// ensureFile creates the spool if there is none yet, and reports whether there is one.
func (q *queue) ensureFile() bool {
	if q.file == nil && q.dir.Path != "" {
		// After an error, steps wait in memory, and a later call tries again.
		q.file, _ = createSpool(q.dir.Path, q.dir.Log)
	}
	return q.file != nil
}

// peekMemory returns a copy of the oldest steps in memory, up to a batch of them.
func (q *queue) peekMemory() []appender.Step {
	return slices.Clone(q.memory[:min(len(q.memory), stream.DefaultMaxBatch)])
}

// popMemory removes the oldest count steps from memory.
func (q *queue) popMemory(count int) {
	for i := range count {
		q.memorySize -= q.memory[i].Size()
	}
	q.memory = slices.Delete(q.memory, 0, count)
}

// saveMemory moves steps from memory to the spool, whatever its limit, until a write fails.
func (q *queue) saveMemory() {
	for q.hasStepsInMemory() && q.ensureFile() {
		if err := q.file.write(q.memory[0]); err != nil {
			return
		}
		q.memorySize -= q.memory[0].Size()
		q.memory = q.memory[1:]
	}
}

// close closes the spool, if there is one.
func (q *queue) close() error {
	if q.file == nil {
		return nil
	}
	return q.file.close()
}

// Package appender adds steps to the log exactly once and in order, however often the same input is offered
// and by however many recorders.
//
// # How a step is stored once
//
// A [Step] knows its position in the input, not in the log. An [Appender] asks the projector for the position
// of each run, leaves out what the log has, and commits the rest in an atomic batch. The batch is guarded: it
// fails if anyone else has written to one of its runs meanwhile. After any failure the appender asks for the
// positions again, so it never needs to know whether a commit took effect.
//
// What a step adds depends on where it lies relative to the end of its run:
//
//   - A step past the end is appended. If it skips positions, a gap event comes first.
//   - A step at the end adds the frames that a torn batch left out, if there are any. NATS can tear a
//     batch, which means to store only its start, when it reaches a storage limit.
//   - A step before the end is left out, unless it lies in a gap. Then its frames are stored as fill events.
//     They take effect once a filled event confirms that their input is the run's.
//   - A step whose digest contradicts the log fails its recording with [ErrRewritten].
//
// A new run names the runs in which an earlier release recorded the same input, if the log has any. If one of
// those was pruned, the recording fails with [ErrErased].
//
// # Parts
//
// A [Recording] ties the steps of one input to their run, and receives the [Result]. A [Quota] stops a
// recorder short of a full store. An [Importer] drives an appender for input that can wait, and package
// spool does so for input that cannot. [Post] appends steps that have no input to give them a position.
package appender

// Package views stores the fold's records on NATS, in one stream for each [Generation].
//
// A [Store] is one such stream. It keeps only the latest message on each subject. The projector turns records
// into messages with [Store.Put], and writes them with [Store.Commit]. The package guarantees that:
//
//   - Records and the [Checkpoint] that covers them are stored in one atomic batch, and only if nothing else
//     has been written since the writer's last checkpoint. [Store.AdoptTornBatch] handles the one case in
//     which NATS stores just the start of a batch.
//   - A record of any size is returned whole or not at all. A checksum covers all of its pages.
//   - A message that is added or lost behind the projector's back is noticed by [Store.Inspect], because the
//     checkpoint counts the stream's messages.
//   - A reader can tell whether the stream still continues the history that it has read. See [Checkpoint.Follows].
//
// The layout is not promised. A release that changes it raises the fold's version, and the views are then
// rebuilt from the log.
package views

// Package stream holds the ways in which tasklog uses a JetStream stream. It knows nothing of events or views.
//
//   - [Commit] writes a batch atomically. With a guard from [Expect] it is a compare-and-swap, which fails
//     with [ErrConflict] if another writer came first.
//   - A [Reader] delivers messages in order, each once. It fails rather than resumes after an outage.
//   - A [Handle] gets single messages, always from the stream's leader.
//   - [Limits] says how large a batch should be. Commits and readers adjust it, for each connection, to
//     what the server allows and what the link carries.
//   - [Explain] and [IsTransient] say what an error means, and whether a retry can help.
//
// NATS does not tell its clients about damage. A get of an unreadable message answers "not found", and a
// consumer either skips the message or stops in front of it. [Handle.NextReadable], [GuardedSeq] and [Scan]
// exist to see past that.
package stream

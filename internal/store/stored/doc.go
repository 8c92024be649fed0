// Package stored declares the JSON that tasklog itself writes to NATS. It does no I/O.
//
//   - The data of events that are not frames, such as [Opened] and [Erased], is part of the log. Every later
//     release must read it, so a JSON name never changes, even when its Go name does.
//   - The records that hold views, such as [Task] and [Run], can change with the fold's version, because they
//     are rebuilt from the log.
//   - A [Position] says how much of a run's input the log holds. Recorders, the fold and readers of the log
//     all compute it with [Position.Advance], so they agree on it.
package stored

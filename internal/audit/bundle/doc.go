// Package bundle writes events to a file that can be verified without a server, and reads such files.
// It also verifies the log itself. docs/audit.md describes the format.
//
// Each event of a run carries a hash that covers the event before it, so the run's events form a chain.
// [Export], [Read] and [VerifyLog] follow those chains in the same way, and report a [Flaw] where one does
// not hold. A file ends with its manifest, which lists the [Head] of each chain. Every line also has a
// running sum of the file, so a change to any byte shows on its own line.
//
// Everything is streamed: memory grows with the number of runs, and not with their events.
package bundle

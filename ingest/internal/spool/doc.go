// Package spool keeps steps on disk until the log has them, for an agent that must never wait.
//
// # Guarantees
//
// A step that is in a spool survives its process. Spools are not synced after each write, so they survive a
// power cut only as well as the file system allows. Steps are safe to repeat, so a spool may be delivered
// twice. Every line has a checksum, and a damaged line is reported and left out, never stored.
//
// A spool has a size limit. Steps beyond it are dropped with a warning, and their run then shows a gap.
//
// # Parts
//
// A [Sink] writes each step to its own spool, and a goroutine delivers the steps from there. The sink holds
// a file lock on the spool for as long as it lives. If its process ends first, the spool stays in its [Dir],
// and the next recorder delivers it with [Dir.Drain]. [Replay] reads a spool that was copied from elsewhere,
// and [Dir.Forget] removes pruned runs from the spools.
//
// # Format
//
// A spool is a file of JSON lines, each of which ends in a checksum. The first line is a header that names
// the log. Every other line either declares a recording, or holds a step of a recording that an earlier line
// has declared.
package spool

// Package spool keeps steps on disk until the log has them, for an agent that must never wait.
//
// A [Sink] writes each step to a spool file and delivers it from there. If the process ends first, the file
// stays in its [Dir], and the next recorder drains it. Steps are safe to repeat, so a spool may be delivered
// twice. Every line has a checksum: a damaged one is reported and left out, and never stored.
package spool

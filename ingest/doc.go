// Package ingest records agents' output in a log.
//
// [Import] and [Record] take one input on the caller's NATS connection. A [Recorder] does all that the
// commands `tasklog ingest`, `run`, `exec` and `follow` do, and keeps frames in a folder while the log is
// unreachable. [Decode] needs no log at all. A [Poster] records a program's own tasks, as open frames.
//
// The format of an input is detected from its content. Each frame is stored once and in order, however
// often and by whomever the input is recorded. A projector must be running on the log, because it
// tells recorders where their runs stand.
//
// Secrets are redacted before a frame leaves the process, as docs/redaction.md describes.
package ingest

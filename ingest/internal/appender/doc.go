// Package appender adds steps to the log exactly once and in order, however often and by however many
// recorders the same input is offered.
//
// A [Step] knows its place in the input, not in the log. An [Appender] asks the projector where each run
// stands, leaves out what the log has, and commits the rest in a batch that fails if anyone else has written
// to those runs meanwhile. After any failure it asks again, so it never needs to know whether a commit landed.
// A step that lies in a gap of its run is stored as a fill, and one that contradicts the log is refused.
//
// An [Importer] drives an appender for input that can wait. Package spool does so for input that cannot.
package appender

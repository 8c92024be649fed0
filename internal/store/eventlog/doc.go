// Package eventlog defines how the log is laid out on NATS, and reads it. Every later release keeps this
// layout: the stream, its subjects and the envelope of an event. docs/formats.md describes it.
//
// To write, a recorder makes an event with [NewEvent], adds it to its run's hash chain with [Link], turns it
// into messages with [Encode], and puts a [Guard] on the batch. The guard is what stores each event once and in
// order. The service's own events, from [Log.AppendServiceEvent], are outside the chains and need no guard.
//
// To read, use [Log.Events], which resumes after an outage, or a [Reader], which fails instead. Both deliver
// events in the order of the log, and join the parts of a large event. They can go on past messages that are
// damaged, and never take a malformed message or an incomplete event for a valid one.
//
// [Log.Position] tells a recorder where its run stands, and [Log.CheckMessage] tells the projector whether the
// log still holds what it has folded.
package eventlog

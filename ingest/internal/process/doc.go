// Package process runs an agent as if nothing stood between it and its caller, and lets tasklog listen in.
//
// A [Child] passes input, output and signals through unchanged, and gives out a copy of the output.
// A [Relay] adds control requests to an agent's input, between its host's lines, and keeps their replies
// from the host. A [ControlListener] receives those requests from the log's service.
package process

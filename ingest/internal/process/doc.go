// Package process runs an agent as if nothing stood between it and its caller, while tasklog records it.
//
// A [Child] passes input, output and signals through unchanged, and provides a copy of the output. It reads
// that output from an [OutputPipe], which delivers everything that the process wrote but does not wait for
// the descendants that it left running.
//
// A request to stop a task, or to move it to the background, reaches an agent in two steps. A
// [ControlListener] receives it from the log's service. A [Relay] then writes it to the agent's input,
// between the lines of the host (the program that drives the agent), and removes the agent's reply from
// the output that the host sees.
package process

// Package lich reads the texts in which lich informs an agent about a subagent that the agent handed to it.
//
// lich runs such a subagent in a session of its own, called a worker, and gives the request a ticket.
// It has no wire format that an observer may use, so this package is not a dialect. Instead, the selector
// of the asking agent's dialect passes it the texts that may be from lich, and stores each [Message] that
// it finds. When that dialect reads the stored frame, it calls [Read].
//
// The texts come from three places: the result of the launching call (launch.go), notes that lich puts at
// the agent's prompt (note.go), and the results of calls that wait for workers (wait.go).
package lich

// Package supervise runs a command as a task that can outlive its caller.
//
// The package has two halves. [Call] runs in the caller's process. It starts a supervisor process in a new
// Unix session, and that process runs [Serve], which starts the command and records it. The two talk over a
// socket, so the supervisor never holds the caller's output streams open.
//
// A command either ends in the foreground, while the caller waits, or is moved to the background, which
// releases the caller with a [Receipt]. Only the supervisor decides which, and it decides once. An outcome
// therefore reaches either the caller or the log's notices, never both and never neither.
//
// Within the supervisor, a processGroup is the command, a callerConn is the socket, a journal writes the
// command's own frames, and an agentReader records the command's output if the command is an agent.
package supervise

// Package notice delivers each settled ending of a task once to each name. A name is chosen by whoever reads
// the notices, like the name of a durable consumer.
//
// A program that wants to be told, such as the daemon, does what `tasklog notices --follow --exec` does:
//
//	config := notice.Config{Name: "me", On: kinds, MaxAge: time.Minute, Follow: true}
//	err := notice.NewReader(js, config).Handle(ctx, deliver)
//
// To run a shell command for each notice, deliver is [Handler.Handle].
//
// # Guarantees
//
//   - [Reader.Take] delivers a notice at most once. If its process dies, that one notice may be lost.
//   - [Reader.Handle] delivers a notice at least once. If its process dies, the notice is delivered again,
//     with the same id.
//   - Readers that share a name share its notices. The name's position among the endings is one value in
//     JetStream, which is changed only by compare-and-swap.
//   - A rebuild resends nothing, because endings are keyed by log sequence and not by their place in the views.
//   - If the log loses its tail, the position moves back, so that the endings that reuse the lost sequences
//     are not skipped.
//
// # Parts
//
// reader.go pages through the endings and delivers them. position.go reads and writes a name's position, and
// rewind.go moves it back after a loss. notice.go turns an ending into a [Notice] with its text, and handler.go
// runs a shell command for one.
package notice

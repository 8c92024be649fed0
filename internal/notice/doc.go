// Package notice delivers each settled ending of a task once to each name, and on request each alert: a wait for
// a person, a stall, or spending over a budget. A name is chosen by whoever reads the notices, like the name of
// a durable consumer.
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
//   - A wait or a stall is delivered only while it lasts. The name keeps a receipt for each alert that it has had.
//
// # Parts
//
// loop.go pages through the endings, alert.go finds the alerts, and reader.go delivers one of either.
// position.go reads and writes a name's position, rewind.go moves it back after a loss, and receipt.go keeps
// the receipts. notice.go and text.go make a [Notice] with its text, and handler.go runs a shell command for one.
package notice

// Package terminal writes views for people: aligned, coloured and fitted to the width on a terminal, and
// plain in a pipe. It also writes them as JSON and CSV.
//
// Everything goes through a [Printer], which remembers the first failed write, so that most methods return
// no error. [Printer.Table] and [Printer.Fields] do the layout, and methods such as [Printer.Tasks] and
// [Printer.Task] use them for one kind of view each. A [Screen] redraws such output in place.
//
// Text from agents is escaped on its way out, so none of it can act as a control sequence. Inside the package,
// text is called clean once it has been through [textfmt.Clean] or [textfmt.EscapeControls]. Exported methods
// clean the text that they are given, except [Printer.Write] and [Printer.Table]. The unexported paint and
// line expect text that is clean already.
package terminal

// Package decode turns an agent's output into steps. A step holds the events to store for one task-bearing
// frame, which is a frame that the dialect's selector keeps.
//
// # Guarantees
//
// Each step carries its position in the input and a digest of the input so far. Both depend only on the
// frames, never on how the file was saved or on redaction, so the same input always gives the same positions.
// That is what lets package appender store each step once.
//
// Bad input does not stop a decoder. Whatever is not stored is counted in its [Tally], and a frame that exceeds
// a limit or is not valid is replaced by a refused event that takes its position. Open frames are the user's own, so
// for those that is a [Tally.Loss], and [Precheck] and [Posted] refuse a whole input for it.
//
// # Parts
//
// A [Decoder] reads one input. [Decoder.Add] finds the frames in a line, recognizes their dialect, asks the
// dialect's selector which to keep, redacts those and gives the steps to an [appender.Sink]. [Decoder.End]
// closes the input's runs. [All] does all of that for an input that can be read to its end.
//
// Followers of live sessions need more. [Decoder.Bookmarks] and [Decoder.Resume] continue an input in another
// process, [Decoder.Snapshot] records a file that is rewritten in place, and [Decoder.CloseRun] and
// [Decoder.Gap] serve a connection that outlasts its runs.
//
// [ListFiles] finds the files to import, and [Pipe] detects whether piped input is live.
package decode

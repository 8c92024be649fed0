// Package decode turns an agent's output into steps: the events to store on account of each frame that
// concerns tasks.
//
// A [Decoder] finds the frames in one input, recognizes their dialect, asks the dialect's selector which to
// keep, and redacts those. Each step carries its position in the input and a digest of the input so far.
// Both depend only on the frames, never on how the file was saved or on redaction, so the same input always
// gives the same positions. That is what lets package appender store each step once.
//
// Nothing is dropped unseen: whatever is not stored is counted in the decoder's [Tally].
package decode

// Package frames finds JSON objects in text as people really save it: one to a line behind any prefix,
// among other text, indented over several lines, in an array, or in a log that has a timestamp on every
// line. It holds at most one frame in memory, however long the input or its lines are.
//
// A caller wraps its input in [AsUTF8], and has a [Reader] cut that into pieces. In each piece, [Find]
// locates the next object and [Take] checks and extracts it. Text that is not a frame never hides the
// frames on later lines.
package frames

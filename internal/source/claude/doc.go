// Package claude reads Claude Code. A task that is recorded both from its stream and from its files on
// disk is one task, because all four dialects give it the same session and id:
//
//   - [Stream] is the output of a headless run. It has frames that are made for reporting on tasks.
//   - [Transcript] is a conversation on disk. It has no such frames, so tasks are worked out from the
//     results of tools and from the notifications that the model was given.
//   - [Journal] is the file in which a running workflow notes its agents.
//   - [Snapshots] covers the facts on disk that change in place.
//
// Two terms recur. A row is a frame of a file on disk. A receipt is the result of a tool call which says
// that a task is now in the background.
//
// The selectors store the stream's task frames whole, and cut every other frame down to what the views
// need. docs/claude-code.md lists what is stored.
package claude

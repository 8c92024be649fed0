// Package claude records the sessions that Claude Code keeps on disk, either once ([Reader.Backfill]) or
// continuously ([Reader.Follow]).
//
// The package needs no spool, because whatever the log has not stored is read again from Claude Code's files.
// A checkpoint lets the next process skip what the log already has. It only saves work: losing it changes no view.
//
// A [Session] is a transcript together with the files of its subagents and workflows. A tailer reads each file
// that grows, and a snapshotRecorder records the state that changes in place. A session's runs stay open while it is
// alive, which a processTracker learns from the files that Claude Code keeps for its processes.
package claude

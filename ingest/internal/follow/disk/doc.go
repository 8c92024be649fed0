// Package disk records the sessions that an agent keeps on disk, either once ([Reader.Backfill]) or
// continuously ([Reader.Follow]). It names no agent: all that it knows of one is a [source.Layout].
//
// The package needs no spool, because whatever the log has not stored is read again from the agent's files.
// A checkpoint lets the next process skip what the log already has. It only saves work: losing it changes no view.
//
// A [Session] is a main file together with its side files. A tailer reads each file that grows, and a
// snapshotRecorder records the state that changes in place. A session's runs stay open while it is alive, which
// the layout's tracker learns from this machine, the host.
package disk

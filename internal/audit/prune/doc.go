// Package prune erases whole runs from the log and its views, and leaves a record of each.
//
// The record, an erased event, is logged first. From then on the projector forgets the run, and a recorder
// refuses it once it asks where the run stands, which the prune makes it do. The run's messages are purged
// only when the views have passed the record. So a prune can be interrupted anywhere, and the next one
// finishes it. The records count every purged message exactly once, which is how a verification tells a
// prune from a loss.
//
// A server that is at its storage limit refuses even the record. Then the purge has to come first, and a
// prune that is interrupted between the two leaves a loss for `tasklog repair` to account for.
//
// [Policy.Choose] decides which runs may be erased, [Prune] erases them, and [Records] lists the records.
package prune

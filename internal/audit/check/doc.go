// Package check decides whether the background work of a run ended well.
//
// A run is evaluated by the lives that it had a share in, so its verdict stays the same when a later run
// resumes its tasks or guesses at their endings. An unknown outcome never passes for success. A run and those
// that it superseded are readings of one input, and are evaluated as one.
//
// A check has two steps. The first collects the [Evidence] of each run, either from the log with [Gather]
// or from a recorder's own events with a [LocalFold]. The second is [Evaluate], which does no I/O: it
// applies a [Policy] to the evidence and returns a [Report].
package check

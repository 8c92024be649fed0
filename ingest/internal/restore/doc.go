// Package restore adds the runs of a bundle to a log.
//
// # Guarantees
//
// Nothing is added unless the whole bundle verifies. Importing a bundle again, or from several processes at
// once, stores each event once. A run that was pruned from the log is not brought back.
//
// # How a run is restored
//
// A run that the log lacks, or has only the start of, is copied. It keeps its events and its hash chain byte
// for byte, so the bundle's manifest still verifies against the log.
//
// Any other run is merged, and so is one that has gaps in the log. Its events are turned back into steps and
// given to package appender, as if its input were recorded again. The frames that are new then join the log's
// own chain.
package restore

package main

import "runtime/debug"

// ballast counts as live heap and is never touched, so it takes no memory.
var ballast []byte //nolint:unused // holding it is its use

// paceCollector lets the heap grow by 64 MB plus a sixth between collections. By default it
// would double, which for a small heap means collecting all the time, and for an index of a million
// tasks means hundreds of megabytes.
func paceCollector() {
	ballast = make([]byte, 384<<20)
	debug.SetGCPercent(17)
}

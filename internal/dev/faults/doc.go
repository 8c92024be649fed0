// Package faults holds the tests that need real processes. It builds the tasklog command, and runs it as
// its users would.
//
// There are two fault harnesses. Both cause random faults from a seed, and then check tasklog's guarantees:
//
//   - TestHarness runs docker-compose.yml as plain processes (a deployment), keeps recorders busy (a
//     workload), and meanwhile kills and pauses processes, breaks connections and damages files. An audit
//     then checks that each acknowledged frame is stored once and in order, and that the views are right.
//   - TestStorageHarness damages the files of a private daemon, and checks that every loss is reported
//     and can be repaired.
//
// TestHarnessCatchesSabotage shows that the first of them can fail. The other tests each cover one
// situation: an outage, a storage limit, a way to authenticate, or the permissions of a role.
//
// Everything stays on loopback and in temporary folders. The harnesses are short by default, and
// docs/fault-harness.md shows how to run them at length.
package faults

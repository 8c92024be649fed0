// Package source defines what tasklog must know of an agent. Each agent is a package
// below this one that exports an [Agent], and package registry lists them. All of these packages are
// pure: they use no I/O, clock, randomness or map order.
//
// An agent has a [Dialect] for each of its wire formats, and a dialect has two halves:
//
//   - Its [Selector] runs once, when an input is recorded. It chooses the frames to store, and may cut
//     them down. What it leaves out cannot be recovered.
//   - Its Read function runs whenever the log is folded. It translates a stored frame into [Facts], which
//     are the same for every agent. A better Read therefore corrects the views of old recordings.
//
// An agent that keeps its sessions in files also has a [Layout], which looks at them through a [Host].
//
// CONTRIBUTING.md has a guide to adding an agent.
package source

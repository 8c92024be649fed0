// Package opencode reads the event stream of an opencode server, in its two protocols [V1] and [V2].
//
// A [Protocol] parses frames into one common type, event, and lists the fields that may be stored.
// The [Selector] and the reader (read.go) work on events, so they serve both protocols.
//
// Every stored frame can be read alone, whichever run's copy of it is folded first. On the wire that is
// not so: a result does not name its tool, nor an exit its session. So the selector tracks sessions, calls
// and jobs, and writes what the reader needs of them into each frame as annotations (keep.go).
//
// An event that is about a task but is not understood is stored as an outline, and counted (unfamiliar.go).
//
// The stream replays nothing, so after a break the follower asks the server what it holds. This package
// turns the answers into the frames that the server would have sent (synthesize.go, history.go and
// check.go), and those go through the same selector.
//
// # Terms
//
// A subagent works in a session of its own, whose id is also that of its task. A root session is one that
// is not a subagent's. A call yields when it returns while its work goes on in the background. A job is
// a shell, or the work of any other tool that yielded. A notice informs the model that a job or a subagent
// has ended. It waits in the session's inbox until it is delivered. A request is a question to the
// user, or a request for permission.
package opencode

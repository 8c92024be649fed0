// Package opencode follows an opencode server. It records the server's event stream, fills the gaps in that
// stream from the server's HTTP API, and carries out requests to stop tasks or move them to the background.
//
// One goroutine reads the stream (stream.go), and another, the follower, records it (follow.go). After a
// reconnect or a skipped event number, the follower catches up (catchup.go). It fetches the server's state
// (state.go), and synthesizes the frames that the stream would have carried (synthesize.go). Interface server
// hides the differences between the APIs of versions 1 and 2.
//
// A root session is one that is not a subagent's. Its run also holds the tasks of all its subagents. The run is
// open while the server is reachable and the session has live tasks or recent frames. Apart from the open runs,
// the follower keeps nothing that grows without a bound.
//
// A checkpoint file lets the next follower catch up on the time in between. Its lock makes sure that only one
// follower at a time records a given server in a given log.
package opencode

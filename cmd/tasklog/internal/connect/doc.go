// Package connect connects a command to its log, which is either the private daemon in TASKLOG_HOME or the
// external NATS servers in TASKLOG_URL.
//
// [FromEnvironment] reads the [Settings], and [Conn.Open] connects with them, starting the daemon if none is
// running. From then on the connection reconnects by itself until it is closed. It follows a daemon to a new
// address, and restarts one that has crashed.
//
// NATS reports a missing permission asynchronously, while the request that caused it simply times out.
// [Conn.OnDenied] and [Conn.UntilDenied] let a command act on such a denial at once.
//
// No error of this package quotes TASKLOG_URL, because it may hold a password.
package connect

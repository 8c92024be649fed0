// Package daemon is the private NATS server that tasklog runs when it is given no other, and the
// files by which commands find it.
//
// A command uses [Home]: [Home.Ensure] finds or starts the daemon, [Home.Stop] stops it, and
// [Home.RepairStore] and [Home.Wipe] ask it for work on the files of its store. The daemon's own process
// calls [Start], [Daemon.Announce] and at last [Daemon.Close]. It runs the projector and the query
// service itself, over [Daemon.Conn].
//
// The package guarantees that:
//
//   - At most one server runs on a store. The daemon holds file locks for as long as it lives, so
//     commands that start together get one daemon.
//   - Only the owner of the home can connect. The daemon listens on loopback and requires a token that
//     is kept in the home, which is closed to other users.
//   - Clients can reconnect after a restart, because the ports and the token stay the same. If another
//     program has taken a port, both that port and the token are replaced.
//   - The server syncs each write before it acknowledges it, and [storedir] repairs the store before
//     each start of the server.
//   - A requested check or wipe is carried out even if the command or the daemon is killed meanwhile.
//
// While the daemon runs, a maintenance loop restarts the server after a failed write, after damage is
// found and for requested work. It also keeps the endpoint file and a reserve of disk space in place.
package daemon

// Package protocol declares what tasklog's processes ask each other over NATS, and carries those
// requests and their replies.
//
// Each [Method] is a subject with a request type and a reply type, both JSON. The subjects and the
// JSON are kept by every later release, because old recorders and readers must work against a new service:
//
//   - tasklog.query.* only reads, and is answered by any query service or by the active projector;
//   - tasklog.recorder.* tells recorders where their runs stand and how much room the log has;
//   - tasklog.admin.* starts a rebuild, or passes on a request to stop a task;
//   - tasklog.owner.* reaches the recorder that owns a run.
//
// A reply that exceeds the server's payload limit comes in parts. A failure is marked with the headers
// of package micro, and its body is an [Error].
//
// NATS goes on giving a paused or cut-off service its share of the requests for minutes. So a caller
// may ask to be told that its request is being worked on, and sends it again if it is not told.
package protocol

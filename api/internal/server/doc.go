// Package server is the query service. It answers the requests of package protocol over NATS, from an
// index of the serving generation of views.
//
// # Guarantees
//
//   - Reads see earlier writes. A query waits up to 5 seconds for the index to hold all that the log held
//     when the query began. After that it is answered anyway, and a list says how far behind it is.
//   - No query fails because of a rebuild. The old generation's index answers until the new one has loaded.
//   - The service changes no view and keeps nothing about a client, so any number may run on one log.
//   - A request to stop a task is in the log before the task's recorder hears of it.
//
// # Parts
//
//   - server.go registers the endpoints.
//   - generations.go keeps an index of the serving generation, and snapshot.go saves it across a restart.
//   - queries.go, notices.go and sources.go answer from the index, once wait.go has let it catch up.
//   - control.go passes requests on to the recorder that owns a task.
//   - status.go reports the log's health, and disk.go the part of it that concerns storage.
//   - space.go measures the store, and tells recorders how much they may append.
package server

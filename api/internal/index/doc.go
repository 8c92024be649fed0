// Package index answers queries over one generation of views.
//
// An [Index] reads the generation's stream and keeps a small row in memory for each task, run and
// session. A query filters and sorts the rows under the index's lock, releases the lock, and then fetches
// the views that it chose from the stream. The latest views are cached, because every watcher asks for them.
//
// # Guarantees
//
//   - The index holds every record up to its [Index.Checkpoint], and may hold some later ones.
//   - A fetched view is never older than the row that chose it, but it may be newer.
//   - Nothing is kept about a client. Page tokens and cursors hold all that is needed to go on, so any
//     index of the generation can answer the next request.
//   - A damaged or missing record is reported to [Index.OnDamage]. The other records go on serving.
//
// # Copies
//
// A forked or cleared session may report a task again under another session id. The fold sees one session
// at a time and cannot tell, so the index links such a copy to its original, and hides it by default.
// Only the tasks of built-in sources can be copies.
//
// # Parts
//
//   - follow.go applies the stream's messages to the table.
//   - table.go holds the rows, names.go finds them by the agent's id, and copies.go links the copies among
//     them. row.go, class.go, packed.go, attribution.go, run.go, session.go and sources.go define the rows,
//     and run_totals.go sums the runs.
//   - filter.go and origin.go decide which rows match. get.go, list.go, list_runs.go, changes.go, endings.go,
//     alerts.go, stats.go and count.go are the queries, and fetch.go gets their views.
//   - snapshot.go and snapshot_entries.go save and load the table, so that a start need not read the whole stream.
package index

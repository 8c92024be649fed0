// Package tasklog holds the nouns that the rest of the module shares. It does no I/O.
//
// A frame is one JSON object as an agent emitted it. An [Event] is a stored frame, or a fact that
// tasklog adds to the log. Folding events gives views: a [Task], a [Run] or a [Session].
//
// Package ingest writes events, package projector folds them, and package api reads the result.
// In the JSON form of a view, a field that is unknown is absent, and times are RFC 3339 in UTC.
// Later releases may add fields and values, and remove none.
package tasklog

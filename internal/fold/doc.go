// Package fold turns the events of one session into views, and saves and restores its state.
// The part that users may call is in projector/fold. The numbered rules that comments here refer to
// are in docs/fold.md, and the stories in testdata show each of them at work.
//
// The package is pure. It uses no I/O, clock, randomness or map order, so the same events always give
// the same bytes. Folding never fails: an event that cannot be read is counted on its run and skipped.
//
// # The state
//
// A [Session] holds runs and tasks. A run is one recording. A task has one or more lives, each of which
// goes from a start to an end. Several runs may record the same life, and may be folded in any order, so
// a task also keeps a taskInRun for each run that mentioned it, which says how far that run has come.
//
// # The way of a frame
//
// [Session.Apply] has the frame's dialect translate it into [source.Facts], so nothing here depends on
// which agent sent it. For each update in those facts the fold finds the task (task.go), chooses the life
// that the update is about (match.go and match_time.go), and applies the update to both (update.go and
// life.go). Ends that no frame reports are inferred when a task leaves an inventory (inventory.go) or
// its run ends (run.go).
//
// # Saved state
//
// [Session.Save] and [Restore] store the state as JSON, so the JSON tags in this package are a stored
// format. [Version] must rise when they change, or when the same events would give other views.
package fold

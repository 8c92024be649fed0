// Package projector keeps a log's views up to date.
//
// Any number of projectors may run on one log. One is active and the others stand by. [Run] is all
// that a program needs to call.
//
// # Guarantees
//
// Each event takes effect once, whatever is killed or paused. Views, fold state and checkpoint are
// committed in one atomic batch, which fails if anyone else has written since. After any error, a
// projector drops what it holds in memory and continues from the stored checkpoint.
//
// Views depend only on the log. When a timer expires, such as that of a silent recorder, the projector
// appends an event and then folds it like any other. A rebuild therefore gives the same views.
//
// Views that are missing, damaged or made by another version of the fold are rebuilt without being
// asked for. If the log itself has lost events, the projector appends a record of that loss before
// the new views replace the old ones.
//
// # How the parts fit
//
// A projector stands by until it can take the lease (lease.go). It then keeps one generation of views
// serving (active.go). A fold loop reads the log (foldloop.go), folds the events of different sessions
// side by side (session.go, cache.go), and stores the changed records (commit.go), while a clock runs the
// timers (clock.go).
// A rebuild runs a second fold loop on a new generation (rebuild.go), and then either switches to it or
// compares it with the serving one (verify.go).
package projector

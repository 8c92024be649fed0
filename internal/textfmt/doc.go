// Package textfmt formats figures, views and agents' text for people. It does no I/O and knows nothing of
// colours or widths, so that the terminal, notices and reports all word a thing the same way.
//
// Text from an agent is untrusted: it may hold control sequences that a terminal would execute. [Clean] and
// [EscapeControls] make such text safe to show, and [Short] and [Names] return safe text. The other functions
// pass control characters through, so their callers must escape the result.
package textfmt

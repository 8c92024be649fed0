// Package redact takes secrets, and on request prompts and results, out of frames.
//
// # Guarantees
//
// Only the insides of JSON strings are rewritten, so a frame keeps its shape. The ids, words and phrases by
// which the fold tells tasks apart and learns how they ended are preserved, whatever the user's patterns
// match. A frame with nothing to take out is returned as it is, without a copy.
//
// # Parts
//
// A [Redactor] holds a list of rules, each of which finds one kind of secret in text. They come from the
// built-in patterns (rules.go), the values of environment variables (environ.go) and the user's own patterns.
//
// Most frames have no secret, so a prefilter (prefilter.go) first looks for the rules' keywords in one pass.
// Only if it finds one are the frame's strings visited (walk.go) and the rules tried on them. What the rules
// find is replaced (span.go), except for what the agents have asked to preserve (preserved.go).
package redact

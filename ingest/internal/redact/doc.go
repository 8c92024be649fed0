// Package redact takes secrets, and on request prompts and results, out of frames.
//
// # Guarantees
//
// Taking out secrets rewrites only the insides of JSON strings. The ids, words and phrases by which the fold
// tells tasks apart and learns how they ended are preserved, whatever the user's patterns match. A frame with
// no secret is returned as it is, without a copy.
//
// Leaving out content fails closed: text stays only at the places that the frame's own agent has named.
// Every value keeps its JSON type.
//
// # Parts
//
// A [Redactor] holds a list of rules, each of which finds one kind of secret in text. They come from the
// built-in patterns (rules.go), the values of environment variables (environ.go) and the user's own patterns.
//
// Most frames have no secret, so a prefilter (prefilter.go) first looks for the rules' keywords in one pass.
// Only if it finds one are the frame's strings visited (walk.go) and the rules tried on them. What the rules
// find is replaced (span.go), except for what the agent has asked to preserve (policy.go).
// Content is left out before that, in a pass of its own (omit.go).
package redact

package redact

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// This file decides what redaction must leave alone and what counts as content, from the lists in each
// agent's [source.Redaction]. The tests fold every recording with and without redaction, and so show when an
// agent's lists lack something.

// ofAllAgents returns one of those lists, joined over every agent.
func ofAllAgents(list func(*source.Redaction) []string) []string {
	var all []string
	for _, agent := range registry.Agents() {
		all = append(all, list(&agent.Redaction)...)
	}
	return all
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

var (
	// idMembers also has "id" itself, and "commit" for the hash in a run's opening.
	idMembers         = setOf(append(ofAllAgents(func(r *source.Redaction) []string { return r.IDs }), "id", "commit"))
	wordMembers       = setOf(ofAllAgents(func(r *source.Redaction) []string { return r.Words }))
	contentMembers    = setOf(ofAllAgents(func(r *source.Redaction) []string { return r.Content }))
	notContentMembers = setOf(ofAllAgents(func(r *source.Redaction) []string { return r.NotContent }))

	agentPhrases = ofAllAgents(func(r *source.Redaction) []string { return r.Phrases })
	agentWording = ofAllAgents(func(r *source.Redaction) []string { return r.Wording })
)

// isIDMember reports whether a member holds ids or a hash. Nothing in its value is ever replaced.
func isIDMember(name []byte) bool {
	if idMembers[string(name)] {
		return true
	}
	singular := bytes.TrimSuffix(name, []byte("s"))
	// The id of a key, such as an AWS access key id, is part of a credential.
	if hasSuffixFold(singular, "key_id") || hasSuffixFold(singular, "keyid") {
		return false
	}
	// Without an underscore, only a capital tells an id from a word such as "valid".
	isCamelCaseID := bytes.HasSuffix(singular, []byte("Id")) || bytes.HasSuffix(singular, []byte("ID"))
	return isCamelCaseID || hasSuffixFold(singular, "_id") || hasSuffixFold(singular, "uuid")
}

// isWordMember reports whether a member holds a time, or one of the words by which the fold decides.
func isWordMember(name []byte) bool { return wordMembers[string(name)] }

// isContentMember reports whether a member is a prompt or a result, or part of one. parent is the member
// whose value holds it.
func isContentMember(name []byte, parent jsonString) bool {
	if !parent.inContent && !contentMembers[string(name)] {
		return false
	}
	isException := notContentMembers[string(name)] || notContentMembers[string(parent.member)+"."+string(name)]
	return !isException
}

// preservedPhrases matches the text that the fold reads, and the markers [Redacted] and [Omitted].
// No rule may take those out.
var preservedPhrases = lazyRegexp(strings.Join(slices.Concat(agentPhrases, []string{`\[redacted\]|\[omitted\]`}), "|"))

// preservedWording matches what an agent itself writes around a prompt or a result.
var preservedWording = lazyRegexp(strings.Join(slices.Concat(agentWording, agentPhrases), "|"))

// omitContent replaces everything in text but the agent's own wording.
func omitContent(text string) string {
	everything := []span{{0, len(text)}}
	return replaceSpans(text, everything, findSpans(preservedWording(), text), Omitted)
}

// hasSuffixFold reports whether name ends in suffix, ignoring case.
func hasSuffixFold(name []byte, suffix string) bool {
	return len(name) >= len(suffix) && bytes.EqualFold(name[len(name)-len(suffix):], []byte(suffix))
}

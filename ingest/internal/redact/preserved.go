package redact

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// This file gathers what each agent says of its frames in a [source.Redaction]. The tests fold every
// recording of every dialect with and without redaction, and so show when an agent's lists lack something.

// ofAllAgents joins one of the lists of every agent.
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
	// Besides the agents' ids, a run's opening holds the hash of a commit.
	idMembers         = setOf(append(ofAllAgents(func(r *source.Redaction) []string { return r.IDs }), "id", "commit"))
	wordMembers       = setOf(ofAllAgents(func(r *source.Redaction) []string { return r.Words }))
	contentMembers    = setOf(ofAllAgents(func(r *source.Redaction) []string { return r.Content }))
	notContentMembers = setOf(ofAllAgents(func(r *source.Redaction) []string { return r.NotContent }))

	agentPhrases = ofAllAgents(func(r *source.Redaction) []string { return r.Phrases })
	agentWording = ofAllAgents(func(r *source.Redaction) []string { return r.Wording })
)

// isID reports whether a member holds ids or a hash. Nothing in it is ever replaced.
func isID(name []byte) bool {
	if idMembers[string(name)] {
		return true
	}
	name = bytes.TrimSuffix(name, []byte("s"))
	if hasSuffixFold(name, "key_id") || hasSuffixFold(name, "keyid") {
		return false
	}
	return hasSuffixFold(name, "_id") || hasSuffixFold(name, "uuid") || bytes.HasSuffix(name, []byte("Id")) || bytes.HasSuffix(name, []byte("ID"))
}

// isWord reports whether a member holds a time, or one of the words by which the fold decides.
func isWord(name []byte) bool { return wordMembers[string(name)] }

// isContent reports whether a member is a prompt or a result, given the member around it.
func isContent(name []byte, outer place) bool {
	switch {
	case !outer.inContent && !contentMembers[string(name)]:
		return false
	case notContentMembers[string(name)]:
		return false
	}
	return !notContentMembers[string(outer.member)+"."+string(name)]
}

// landmarks matches what the fold reads in text, and the markers of redaction. No rule may take those out.
var landmarks = lazily(strings.Join(slices.Concat(agentPhrases, []string{`\[redacted\]|\[omitted\]`}), "|"))

// wording matches what the agent itself writes around a prompt or a result.
var wording = lazily(strings.Join(slices.Concat(agentWording, agentPhrases), "|"))

// omitContent leaves only the agent's own wording in text.
func omitContent(text string) string {
	return replace(text, []span{{0, len(text)}}, matches(wording(), text), Omitted)
}

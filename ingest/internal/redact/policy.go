package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// policy is one agent's [source.Redaction] in the form in which it is applied. The tests fold every recording
// with and without redaction, and so show when an agent's lists lack something.
type policy struct {
	ids, words   []string
	onlyNamedIDs bool
	// kept and worded return the members that are not wholly content.
	kept, worded func() wire.Fields
	// phrases matches the text that the fold reads, and the markers [Redacted] and [Omitted]. No rule may take
	// those out.
	phrases func() *regexp.Regexp
	// wording matches what the agent itself writes around a prompt or a result.
	wording func() *regexp.Regexp
}

// markers matches [Redacted] and [Omitted].
const markers = `\[redacted\]|\[omitted\]`

func newPolicy(redaction source.Redaction) *policy {
	return &policy{
		ids:          redaction.IDs,
		onlyNamedIDs: redaction.OnlyNamedIDs,
		words:        redaction.Words,
		kept:         sync.OnceValue(func() wire.Fields { return wire.ParseFields(redaction.Kept) }),
		worded:       sync.OnceValue(func() wire.Fields { return wire.ParseFields(redaction.Worded) }),
		phrases:      lazyRegexp(strings.Join(slices.Concat(redaction.Phrases, []string{markers}), "|")),
		wording:      lazyRegexp(strings.Join(slices.Concat(redaction.Wording, redaction.Phrases), "|")),
	}
}

var (
	// recorderPolicy is for what no agent wrote: a run's opening and its labels.
	recorderPolicy = newPolicy(source.Redaction{IDs: []string{"commit"}})
	policyBySource = agentPolicies()
)

func agentPolicies() map[tasklog.Source]*policy {
	policies := map[tasklog.Source]*policy{}
	for _, agent := range registry.Agents() {
		policies[agent.Source] = newPolicy(agent.Redaction)
	}
	return policies
}

// isID reports whether a value is an id or a hash. No rule is tried on such a value.
func (p *policy) isID(value jsonString) bool {
	if p.onlyNamedIDs {
		return value.depth == 1 && slices.Contains(p.ids, string(value.member))
	}
	return p.isIDMember(value.member)
}

// isIDMember reports whether a member's name shows that it holds ids or a hash.
func (p *policy) isIDMember(name []byte) bool {
	if string(name) == "id" || slices.Contains(p.ids, string(name)) {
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
func (p *policy) isWordMember(name []byte) bool { return slices.Contains(p.words, string(name)) }

// hasSuffixFold reports whether name ends in suffix, ignoring case.
func hasSuffixFold(name []byte, suffix string) bool {
	return len(name) >= len(suffix) && bytes.EqualFold(name[len(name)-len(suffix):], []byte(suffix))
}

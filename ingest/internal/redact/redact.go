package redact

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	// Redacted stands in place of a secret.
	Redacted = "[redacted]"
	// Omitted stands in place of a prompt or a result.
	Omitted = source.Omitted
)

// Config says what to take out. The zero Config takes out the secrets that the built-in rules find.
type Config struct {
	// KeepSecrets turns off the built-in rules and Environ, but not Patterns.
	KeepSecrets bool
	// Environ holds NAME=value pairs. The values of those that look secret are taken out.
	Environ []string
	// Patterns are regular expressions whose matches are taken out. If one has groups, only those are.
	Patterns []string
	// OmitContent leaves out prompts, results, and any other text that a frame's agent has not named.
	OmitContent bool
}

// Redactor applies a [Config] to frames and labels. It is safe for concurrent use.
type Redactor struct {
	config Config
	// rules holds every rule. Elsewhere, a rule is named by its index here.
	rules []rule
	// prefilter finds the rules that have a keyword in a text. alwaysTried lists the rules without keywords.
	prefilter   *prefilter
	alwaysTried []int
}

// New returns a redactor. It fails only if a pattern is not valid.
func New(config Config) (*Redactor, error) {
	r := &Redactor{config: config, prefilter: new(prefilter)}
	if !config.KeepSecrets {
		r.rules = slices.Concat(builtInRules, environRules(config.Environ))
	}
	for i, pattern := range config.Patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("pattern %d to redact: %w", i+1, err)
		}
		r.rules = append(r.rules, userRule(re))
	}
	for i, rule := range r.rules {
		if rule.keywords == nil {
			r.alwaysTried = append(r.alwaysTried, i)
		}
		for _, literal := range rule.keywords {
			r.prefilter.add(literal, i)
		}
	}
	return r, nil
}

// Frame returns a frame of a dialect as it may be stored, and whether that differs from the original, which is
// not modified. The frame must be compact JSON without needless escapes, because keywords are looked for in its
// bytes as they are. If the dialect is nil, the frame is a run's opening, which has no content.
func (r *Redactor) Frame(dialect *source.Dialect, frame []byte) (_ []byte, changed bool) {
	if dialect == nil {
		return r.redactSecrets(recorderPolicy, frame)
	}
	p := policyBySource[dialect.Source]
	omitted := false
	if r.config.OmitContent {
		frame, omitted = p.omitContent(frame)
	}
	frame, redacted := r.redactSecrets(p, frame)
	return frame, omitted || redacted
}

// redactSecrets returns a frame without what the rules find, and whether they found anything.
func (r *Redactor) redactSecrets(p *policy, frame []byte) (_ []byte, changed bool) {
	if r.alwaysTried == nil && r.prefilter.rulesFor(frame) == nil {
		return frame, false
	}

	var out []byte
	copied := 0 // The frame before this offset has been written to out.
	for str := range stringsOf(frame) {
		text, changed := r.redactString(p, frame[str.from:str.to], str)
		if !changed {
			continue
		}
		out = append(out, frame[copied:str.from]...)
		out, _ = jsontext.AppendQuote(out, text) // The only error is for invalid UTF-8, which is replaced.
		copied = str.to
	}
	if out == nil {
		return frame, false
	}
	return append(out, frame[copied:]...), true
}

// redactString takes one string of a frame, with its quotes. If that must change, it returns the new text,
// without quotes or escapes.
func (r *Redactor) redactString(p *policy, quoted []byte, str jsonString) (text string, changed bool) {
	if !str.isName && p.isID(str) {
		return "", false
	}
	// The names of members and the words that the fold reads belong to the wire format, and are not free text.
	isFreeText := !str.isName && !p.isWordMember(str.member)
	rules := r.rulesToTry(quoted)
	if !isFreeText {
		rules = slices.DeleteFunc(rules, func(i int) bool { return !r.rules[i].findsTokens })
	}
	isWhollySecret := isFreeText && !r.config.KeepSecrets && isSecretMember(str.member)
	if len(rules) == 0 && !isWhollySecret {
		return "", false
	}

	unquoted, _ := jsontext.AppendUnquote(nil, quoted) // The only error is for invalid UTF-8, which is replaced.
	original := string(unquoted)
	if isWhollySecret && original != "" {
		return Redacted, original != Redacted
	}
	text = r.applyRules(p, rules, original)
	return text, text != original
}

// Labels returns a copy of a run's labels without secrets. Unlike a member of a frame, no label is preserved
// as an id.
func (r *Redactor) Labels(labels map[string]string) map[string]string {
	if labels == nil {
		return nil
	}
	redactText := func(text string) string { return r.applyRules(recorderPolicy, r.rulesToTry([]byte(text)), text) }
	redacted := make(map[string]string, len(labels))
	for key, value := range labels {
		if !r.config.KeepSecrets && isSecretMember([]byte(key)) {
			value = Redacted
		}
		redacted[redactText(key)] = redactText(value)
	}
	return redacted
}

// Excerpt returns a part of a longer text without secrets. The text before and after it is searched too, so that
// a secret is found even if only some of it lies in the excerpt.
func (r *Redactor) Excerpt(before, excerpt, after string) string {
	whole := before + excerpt + after
	var secrets []span
	for _, i := range r.rulesToTry([]byte(whole)) {
		for _, found := range r.rules[i].find(whole) {
			inside := span{max(found.from-len(before), 0), min(found.to-len(before), len(excerpt))}
			if inside.from < inside.to {
				secrets = append(secrets, inside)
			}
		}
	}
	return replaceSpans(excerpt, secrets, nil, Redacted)
}

// rulesToTry returns the rules that may find something in text. The caller may modify the slice.
func (r *Redactor) rulesToTry(text []byte) []int {
	return append(r.prefilter.rulesFor(text), r.alwaysTried...)
}

// applyRules replaces what the given rules find in text, except for the policy's phrases.
func (r *Redactor) applyRules(p *policy, rules []int, text string) string {
	var secrets []span
	for _, i := range rules {
		secrets = append(secrets, r.rules[i].find(text)...)
	}
	if secrets == nil {
		return text
	}
	return replaceSpans(text, secrets, findSpans(p.phrases(), text), Redacted)
}

// jsonEscaped returns text as it is spelled inside a JSON string.
func jsonEscaped(text string) string {
	quoted := wire.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// Package redact takes secrets, and on request prompts and results, out of frames.
//
// It rewrites only the insides of JSON strings, so a frame keeps its shape. It leaves alone the
// members and phrases by which the fold tells tasks apart and learns how they ended.
package redact

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// What stands in the place of a secret, and of a prompt or a result.
const (
	Redacted = "[redacted]"
	Omitted  = "[omitted]"
)

// Config says what to take out. The zero Config takes out the well-known shapes of secrets.
type Config struct {
	// KeepSecrets turns off the well-known shapes and Environ, but not Patterns.
	KeepSecrets bool
	// Environ holds NAME=value pairs. The values of those that look secret are taken out.
	Environ []string
	// Patterns are regular expressions. If one has groups, only they are taken out.
	Patterns []string
	// OmitContent leaves out prompts and results.
	OmitContent bool
}

// rule finds one kind of secret.
type rule struct {
	// clues are literals, one of which is in any text that has the secret. A rule without any is
	// tried on all text.
	clues []string
	find  func(text string) []span
	// shape is true if no word of a wire format can match, so that those and the names of members are searched too.
	shape bool
}

// span is a range of bytes.
type span struct{ from, to int }

// Redactor is safe for concurrent use.
type Redactor struct {
	config Config
	rules  []rule
	// clues finds the rules worth trying, and clueless lists those that always are.
	clues    *clues
	clueless []int
}

// New fails only on a pattern that is not valid.
func New(config Config) (*Redactor, error) {
	r := &Redactor{config: config, clues: new(clues)}
	if !config.KeepSecrets {
		r.rules = slices.Concat(builtIn, environRules(config.Environ))
	}
	for i, pattern := range config.Patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("pattern %d to redact: %w", i+1, err)
		}
		own := rule{find: func(text string) []span { return matches(re, text) }}
		if prefix, _ := re.LiteralPrefix(); len(prefix) >= minClue && escaped(prefix) == prefix {
			own.clues = []string{prefix}
		}
		r.rules = append(r.rules, own)
	}
	for i, rule := range r.rules {
		if rule.clues == nil {
			r.clueless = append(r.clueless, i)
		}
		for _, literal := range rule.clues {
			r.clues.add(literal, i)
		}
	}
	return r, nil
}

// escaped returns text as it is spelled inside a JSON string.
func escaped(text string) string {
	quoted := wire.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// matches returns the groups of each match, or the whole match if the pattern has none.
func matches(re *regexp.Regexp, text string) (spans []span) {
	for _, at := range re.FindAllStringSubmatchIndex(text, -1) {
		for i := min(2, len(at)-2); i < len(at); i += 2 {
			if at[i] < at[i+1] {
				spans = append(spans, span{at[i], at[i+1]})
			}
		}
	}
	return spans
}

// Frame returns a frame as it may be stored, and whether that differs. The frame must be valid JSON
// in its shortest spelling. It is not modified.
func (r *Redactor) Frame(frame []byte) (_ []byte, changed bool) {
	if r.clueless == nil && !r.config.OmitContent && r.clues.rulesFor(frame) == nil {
		return frame, false
	}
	var out []byte
	copied := 0
	for s := range stringsOf(frame) {
		if text, changed := r.rewrite(frame[s.from:s.to], s); changed {
			out, _ = jsontext.AppendQuote(append(out, frame[copied:s.from]...), text) // bad UTF-8 is replaced
			copied = s.to
		}
	}
	if out == nil {
		return frame, false
	}
	return append(out, frame[copied:]...), true
}

// rewrite returns what one quoted string of a frame should say.
func (r *Redactor) rewrite(quoted []byte, s place) (text string, changed bool) {
	if !s.isName && isID(s.member) {
		return "", false
	}
	isText := !s.isName && !isWord(s.member)
	rules := append(r.clues.rulesFor(quoted), r.clueless...)
	if !isText {
		rules = slices.DeleteFunc(rules, func(i int) bool { return !r.rules[i].shape })
	}
	omit := isText && s.inContent && r.config.OmitContent
	whole := isText && !r.config.KeepSecrets && isSecretMember(s.member)
	if len(rules) == 0 && !omit && !whole {
		return "", false
	}
	unquoted, _ := jsontext.AppendUnquote(nil, quoted) // as above
	original := string(unquoted)
	switch text = original; {
	case whole && text != "":
		return Redacted, text != Redacted
	case omit:
		text = omitContent(text)
	}
	text = r.apply(rules, text)
	return text, text != original
}

// Labels returns a run's labels without secrets. Unlike a frame's members, none counts as an id.
func (r *Redactor) Labels(labels map[string]string) map[string]string {
	if labels == nil {
		return nil
	}
	text := func(s string) string { return r.apply(append(r.clues.rulesFor([]byte(s)), r.clueless...), s) }
	clean := make(map[string]string, len(labels))
	for key, value := range labels {
		if !r.config.KeepSecrets && isSecretMember([]byte(key)) {
			value = Redacted
		}
		clean[text(key)] = text(value)
	}
	return clean
}

// apply replaces what some of the rules find, short of any landmarks.
func (r *Redactor) apply(rules []int, text string) string {
	var secrets []span
	for _, i := range rules {
		secrets = append(secrets, r.rules[i].find(text)...)
	}
	if secrets == nil {
		return text
	}
	return replace(text, secrets, matches(landmarks(), text), Redacted)
}

// replace puts a marker in the place of each stretch of text that is in a span to remove and in
// none to keep. The spans to keep are in order and apart. White space alone is not replaced.
func replace(text string, remove, keep []span, marker string) string {
	slices.SortFunc(remove, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	copied := 0
	cut := func(from, to int) {
		if from < to && strings.TrimSpace(text[from:to]) != "" {
			out.WriteString(text[copied:from] + marker)
			copied = to
		}
	}
	for len(remove) > 0 {
		s := remove[0]
		for remove = remove[1:]; len(remove) > 0 && remove[0].from <= s.to; remove = remove[1:] {
			s.to = max(s.to, remove[0].to)
		}
		for ; len(keep) > 0 && keep[0].from < s.to; keep = keep[1:] {
			cut(s.from, keep[0].from)
			if s.from = max(s.from, keep[0].to); s.from >= s.to {
				break
			}
		}
		cut(s.from, s.to)
	}
	return out.String() + text[copied:]
}

func hasSuffixFold(name []byte, suffix string) bool {
	return len(name) >= len(suffix) && bytes.EqualFold(name[len(name)-len(suffix):], []byte(suffix))
}

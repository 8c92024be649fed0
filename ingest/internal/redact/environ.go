package redact

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// minValue is the length of the shortest value to take out. Shorter ones turn up by chance.
	minValue = 6
	// minPreview is how much of a value must be left, where text was cut short, to be known.
	minPreview = 12
)

var (
	secretName = lazily(`(?i)(?:TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|SECRET|PRIVATE)KEY|` +
		`(?:^|_)(?:KEYS?|PASS|PAT|AUTH|COOKIE|DSN|CREDS|WEBHOOK)|_PWD)(?:_|\d*$)`)
	// aboutSecret matches names that say where a secret is or how it is used.
	aboutSecret = lazily(`(?i)_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|MODE|METHOD|PROVIDER|HOST|ENDPOINT|TTL|TIMEOUT|MS)$|^GIT_CONFIG_KEY_|PUBLIC`)
	passwordIn  = lazily(urlPassword)
)

// environRules returns a rule for each spelling of each secret in an environment.
func environRules(environ []string) (rules []rule) {
	var values []string
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if strings.Contains(value, "://") {
			for _, s := range matches(passwordIn(), value) {
				decoded, _ := url.PathUnescape(value[s.from:s.to]) // empty if it cannot be
				values = append(values, value[s.from:s.to], decoded)
			}
		}
		if len(value) >= minValue && secretName().MatchString(name) && !aboutSecret().MatchString(name) && !isHarmless(value) {
			values = append(values, strings.TrimSpace(value))
		}
	}
	for _, value := range values {
		values = append(values, escaped(value), url.QueryEscape(value))
	}
	slices.Sort(values)
	for _, value := range slices.Compact(values) {
		if len(value) >= minValue {
			rules = append(rules, valueRule(value))
		}
	}
	return rules
}

// isHarmless reports whether a value is a switch, or the path of a file that holds the secret.
func isHarmless(value string) bool {
	if filepath.IsAbs(value) {
		_, err := os.Stat(value)
		return err == nil
	}
	return slices.Contains([]string{"enabled", "disabled", "default", "required", "optional"}, strings.ToLower(value))
}

// valueRule finds a value, and the start of it at the end of a preview.
func valueRule(value string) rule {
	start := strings.ToValidUTF8(value[:min(len(value), minPreview)], "")
	if !strings.HasPrefix(value, start) || len(start) < minValue {
		start = value
	}
	return rule{clues: []string{start, escaped(start)}, find: func(text string) (spans []span) {
		for from := 0; ; {
			i := strings.Index(text[from:], value)
			if i < 0 {
				break
			}
			from += i + len(value)
			spans = append(spans, span{from - len(value), from})
		}
		preview := strings.TrimRight(text, ".…")
		for from := max(len(preview)-len(value), 0); from <= len(preview)-minPreview; from++ {
			if strings.HasPrefix(value, preview[from:]) {
				return append(spans, span{from, len(preview)})
			}
		}
		return spans
	}}
}

package redact

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// minValueSize is the length of the shortest value that is taken out. Shorter ones turn up by chance.
	minValueSize = 6
	// minPreviewSize is how much of a value must be left at the end of a text that was cut short, for it to
	// be recognized.
	minPreviewSize = 12
)

var (
	// secretName matches the names of variables that may hold a secret.
	secretName = lazyRegexp(`(?i)(?:TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|SECRET|PRIVATE)KEY|` +
		`(?:^|_)(?:KEYS?|PASS|PAT|AUTH|COOKIE|DSN|CREDS|WEBHOOK)|_PWD)(?:_|\d*$)`)
	// notSecretName matches the exceptions, such as names that say where a secret is or how it is used.
	notSecretName = lazyRegexp(`(?i)_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|MODE|METHOD|PROVIDER|HOST|ENDPOINT|TTL|TIMEOUT|MS)$|^GIT_CONFIG_KEY_|PUBLIC`)
	// passwordInURL matches a URL, and its group the password.
	passwordInURL = lazyRegexp(urlPassword)
)

// environRules returns a rule for each spelling of each secret in an environment: as it is, escaped for JSON,
// and escaped for a URL.
func environRules(environ []string) (rules []rule) {
	var spellings []string
	for _, secret := range environSecrets(environ) {
		spellings = append(spellings, secret, jsonEscaped(secret), url.QueryEscape(secret))
	}
	slices.Sort(spellings)
	for _, spelling := range slices.Compact(spellings) {
		if len(spelling) >= minValueSize {
			rules = append(rules, valueRule(spelling))
		}
	}
	return rules
}

// environSecrets returns the values of the variables that look secret, and the passwords of the URLs in any variable.
func environSecrets(environ []string) (secrets []string) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if strings.Contains(value, "://") {
			for _, found := range findSpans(passwordInURL(), value) {
				password := value[found.from:found.to]
				decoded, _ := url.PathUnescape(password) // After an error it is empty, and so gets no rule.
				secrets = append(secrets, password, decoded)
			}
		}
		if isSecretVariable(name, value) {
			secrets = append(secrets, strings.TrimSpace(value))
		}
	}
	return secrets
}

func isSecretVariable(name, value string) bool {
	if len(value) < minValueSize {
		return false
	}
	hasSecretName := secretName().MatchString(name) && !notSecretName().MatchString(name)
	return hasSecretName && !isHarmless(value)
}

// isHarmless reports whether a value only turns something on or off, or is the path of an existing file,
// such as the one that holds the secret.
func isHarmless(value string) bool {
	if filepath.IsAbs(value) {
		_, err := os.Stat(value)
		return err == nil
	}
	return slices.Contains([]string{"enabled", "disabled", "default", "required", "optional"}, strings.ToLower(value))
}

// valueRule returns a rule that finds a value, and also its start at the end of a text that was cut short.
func valueRule(value string) rule {
	// The keyword is only the start of the value, so that a text that was cut short has it too. It must not
	// end inside a character. If invalid UTF-8 leaves no usable start, the whole value serves.
	start := strings.ToValidUTF8(value[:min(len(value), minPreviewSize)], "")
	if !strings.HasPrefix(value, start) || len(start) < minValueSize {
		start = value
	}
	return rule{
		keywords: []string{start, jsonEscaped(start)},
		find: func(text string) []span {
			spans := findValue(text, value)
			if cutShort, found := findValueCutShort(text, value); found {
				spans = append(spans, cutShort)
			}
			return spans
		},
	}
}

// findValue returns each occurrence of a value in text.
func findValue(text, value string) (spans []span) {
	searched := 0
	for {
		i := strings.Index(text[searched:], value)
		if i < 0 {
			return spans
		}
		from := searched + i
		searched = from + len(value)
		spans = append(spans, span{from, searched})
	}
}

// findValueCutShort returns the longest start of a value in which text ends, ignoring an ellipsis.
// That start must have at least minPreviewSize bytes.
func findValueCutShort(text, value string) (_ span, found bool) {
	text = strings.TrimRight(text, ".…")
	for size := min(len(text), len(value)); size >= minPreviewSize; size-- {
		if strings.HasSuffix(text, value[:size]) {
			return span{len(text) - size, len(text)}, true
		}
	}
	return span{}, false
}

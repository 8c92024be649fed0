package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rule finds one kind of secret.
type rule struct {
	// keywords are literals of at least minKeyword bytes. Any text with the secret contains one of them, in
	// upper or lower case. A rule without keywords is tried on all text.
	keywords []string
	// find returns the secrets in text, which has no JSON quotes or escapes.
	find func(text string) []span
	// findsTokens is true if the rule finds only tokens of a well-known shape. No word of a wire format has
	// such a shape, so the rule is also tried on those words and on the names of members.
	findsTokens bool
}

// lazyRegexp compiles a pattern when it is first needed, which for most processes is never.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// contextRule returns a rule for secrets that are known by the text around them. If the pattern has groups,
// only those are secret.
func contextRule(pattern string, keywords ...string) rule {
	re := lazyRegexp(pattern)
	return rule{keywords: keywords, find: func(text string) []span { return findSpans(re(), text) }}
}

// wordStart matches what may come before a token: the start of the text, or anything but a letter or a digit.
// It also matches an escape in JSON that was quoted twice, a percent escape and a colour code.
const wordStart = `(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2}|\[[0-9;]*m)`

// tokenRule returns a rule for tokens that are known by their own shape. The pattern must have no groups.
func tokenRule(pattern string, keywords ...string) rule {
	r := contextRule(wordStart+"("+pattern+")", keywords...)
	r.findsTokens = true
	return r
}

// settingRule is like contextRule for the form "name: value". Prose has that form too, so a value counts only
// if it has both a letter and a digit.
func settingRule(pattern string, keywords ...string) rule {
	r := contextRule(pattern, keywords...)
	findCandidates := r.find
	r.find = func(text string) []span {
		return slices.DeleteFunc(findCandidates(text), func(candidate span) bool {
			return !hasLetterAndDigit(text[candidate.from:candidate.to])
		})
	}
	return r
}

func hasLetterAndDigit(value string) bool {
	return strings.ContainsAny(value, "0123456789") && strings.ToLower(value) != strings.ToUpper(value)
}

// userRule returns the rule for one of [Config.Patterns]. The pattern's literal prefix is its keyword, if
// that is long enough and is spelled the same inside a frame.
func userRule(re *regexp.Regexp) rule {
	r := rule{find: func(text string) []span { return findSpans(re, text) }}
	prefix, _ := re.LiteralPrefix()
	if len(prefix) >= minKeyword && jsonEscaped(prefix) == prefix {
		r.keywords = []string{prefix}
	}
	return r
}

// secretWords end the names of settings that hold a secret.
var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "token",
	"apikey", "api_key", "api-key", "accesskey", "access_key", "access-key", "accountkey",
	"secretkey", "secret_key", "secret-key", "privatekey", "private_key", "private-key",
}

// secretWordsBefore returns, as keywords, each secret word followed by each of the characters.
func secretWordsBefore(characters string) (keywords []string) {
	for _, word := range secretWords {
		for _, c := range characters {
			keywords = append(keywords, word+string(c))
		}
	}
	return keywords
}

const (
	// bareValue matches a value without quotes. One that starts with $ only refers to a secret.
	bareValue = `([^\s"'` + "`" + `\\<>&;,$=({\[-][^\s"'` + "`" + `\\<>&;]{5,})`
	// quotedValue matches a value in either kind of quotes, which may themselves be escaped.
	quotedValue = `\\?"([^\s"\\$][^"\\\n]{3,})|'([^\s'$][^'\n]{3,})`
	// flagsBefore matches what lies between a program's name and one of its flags, within one command.
	flagsBefore = `(?:[ \t](?:[^\n|;&]|\\\n)*?)?[ \t]`
	// passwordArgument matches the value of a flag that is known to be a password, and so may be of any length.
	passwordArgument = `(?:\\?"([^"\\$][^"\\\n]*)|'([^'\n]+)|([^\s"'` + "`" + `\\<>&;|$-][^\s"'` + "`" + `\\<>&;|]*))`
	// keyBody matches the PEM headers and the base64 of a private key, and nothing after them. It serves
	// for a key that was cut short, and so lacks its END line.
	keyBody = `(?:(?:\s|\\[nr])*(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*|[A-Za-z0-9+/=]{16,}))*`
	// keyLabel matches the rest of a line after "-----BEGIN" or "-----END".
	keyLabel = ` [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----`
)

// secretWord matches any of secretWords.
var secretWord = "(?:" + strings.Join(secretWords, "|") + ")"

// builtInRules finds the well-known kinds of secret, which docs/redaction.md lists. The minimum lengths are
// below those of real tokens, because agents cut previews short.
var builtInRules = []rule{
	tokenRule(`sk-(?:ant|proj|svcacct|admin|or)-[\w-]{12,}|sk-[A-Za-z0-9]{20}[\w-]*`, "sk-"),
	tokenRule(`gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{16,}`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
	tokenRule(`gl(?:pat|ptt|rt|dt)-[\w.-]{15,}\w`, "glpat-", "glptt-", "glrt-", "gldt-"),
	tokenRule(`(?:AKIA|ASIA)[A-Z0-9]{16,}`, "AKIA", "ASIA"),
	tokenRule(`AIza[\w-]{20,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{16,}`, "AIza", "ya29.", "GOCSPX-"),
	tokenRule(`xox[abeoprs]-[A-Za-z0-9-]{10,}|xapp-\d-[A-Za-z0-9-]{10,}`, "xox", "xapp-"),
	tokenRule(`[sr]k_(?:live|test)_[A-Za-z0-9]{12,}|whsec_[A-Za-z0-9+/=]{16,}`, "_live_", "sk_test_", "rk_test_", "whsec_"),
	tokenRule(`npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{20,}|dckr_pat_[\w-]{16,}`, "npm_", "pypi-Ag", "dckr_pat_"),
	tokenRule(`(?:hf_|gsk_|xai-|pplx-)[A-Za-z0-9]{30,}`, "hf_", "gsk_", "xai-", "pplx-"),
	tokenRule(`SG\.[\w-]{16,}\.[\w-]{16,}|do[opr]_v1_[0-9a-f]{32,}|shp(?:at|ss|ca)_[0-9a-f]{32}`, "SG.", "_v1_", "shpat_", "shpss_", "shpca_"),
	tokenRule(`hv[sb]\.[\w-]{20,}|tskey-[a-z]+-[\w-]{16,}|AGE-SECRET-KEY-1[A-Z0-9]{20,}`, "hvs.", "hvb.", "tskey-", "AGE-SECRET-KEY-1"),
	tokenRule(`S[UAO]A[A-Z2-7]{55}`, "SUA", "SAA", "SOA"),
	tokenRule(`eyJ[\w-]{8,}\.eyJ[\w-]{8,}(?:\.[\w-]*)?`, "eyJ"),

	contextRule(`-----BEGIN`+keyLabel+`(?:(?s:.*?)-----END`+keyLabel+`)`, "PRIVATE KEY"),
	contextRule(`-----BEGIN`+keyLabel+keyBody, "PRIVATE KEY"),
	// The end of a command's output may start in the middle of a key.
	contextRule(`(?m)^[A-Za-z0-9+/=\r\n]+-----END`+keyLabel, "PRIVATE KEY"),

	contextRule(urlPassword, "://"),
	contextRule(`hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})|discord\.com/api/webhooks/\d+/([\w-]{20,})`, "hooks.slack.com", "discord.com/api"),
	contextRule(`(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token)\s+([\w.~+/=-]{8,})`, "authorization"),
	contextRule(`Bearer ([\w.~+/=-]{20,})`, "Bearer "),
	contextRule(`curl [^\n|;]*?(?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"'$][^\s"']{2,})`, "curl "),
	// The password of MySQL's clients follows -p without a space. After a space comes a database.
	contextRule(`(?:^|[\s"'(/;&|])(?:mysql|mariadb)[\w-]*`+flagsBefore+`-p`+passwordArgument, "mysql", "mariadb"),
	contextRule(`(?:(?:docker|podman) login|mongo(?:sh|dump|restore|export|import))`+flagsBefore+`-p ?`+passwordArgument,
		"docker login", "podman login", "mongo"),
	contextRule(`sshpass -p ?`+passwordArgument, "sshpass"),
	contextRule(`(?:redis|valkey)-cli`+flagsBefore+`-a `+passwordArgument, "redis-cli", "valkey-cli"),
	contextRule(`sqlcmd`+flagsBefore+`-P ?`+passwordArgument, "sqlcmd"),

	// TOKEN=value
	contextRule(`(?i)`+secretWord+`=(?:`+quotedValue+`|`+bareValue+`)`, secretWordsBefore("=")...),
	// --token value
	contextRule(`(?i)(?:^|\s)--[\w-]*`+secretWord+` (?:`+quotedValue+`|`+bareValue+`)`, secretWordsBefore(" ")...),
	// "token": "value", or token = "value"
	contextRule(`(?i)`+secretWord+`(?:\\?["']\s*:\s*|\s+=\s*)(?:`+quotedValue+`)`, secretWordsBefore(`"'\ `)...),
	// token: value, or token = value
	settingRule(`(?i)`+secretWord+`(?::| +=) *["']?([\w.~+/=!@#%^*-]{8,})`, secretWordsBefore(": ")...),
}

// urlPassword matches the password of a URL. That runs up to the last @ before the path, because people do
// not escape their passwords.
const urlPassword = `://[^\s/:@"'<>]*:([^\s/"'<>$][^\s/"'<>]*)@`

// isSecretMember reports whether the name of a member says that its whole value is a secret.
// A frame with such a member passes the prefilter, because a secret word before a quote is a keyword.
func isSecretMember(name []byte) bool {
	return slices.ContainsFunc(secretWords, func(word string) bool { return hasSuffixFold(name, word) })
}

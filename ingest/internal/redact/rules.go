package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// lazily compiles a pattern when it is first needed, which for most processes is never.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// inContext is a rule for secrets that are known by what stands around them.
func inContext(pattern string, clues ...string) rule {
	re := lazily(pattern)
	return rule{clues: clues, find: func(text string) []span { return matches(re(), text) }}
}

// wordStart also holds after a colour code, a percent escape, or an escape in JSON that was quoted twice.
const wordStart = `(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2}|\[[0-9;]*m)`

// shape is a rule for tokens that are known by their own look.
func shape(pattern string, clues ...string) rule {
	r := inContext(wordStart+"("+pattern+")", clues...)
	r.shape = true
	return r
}

// secretWords end the names of settings that hold a secret.
var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "token",
	"apikey", "api_key", "api-key", "accesskey", "access_key", "access-key", "accountkey",
	"secretkey", "secret_key", "secret-key", "privatekey", "private_key", "private-key",
}

// followedBy returns each of the secret words with each of the characters after it.
func followedBy(characters string) (clues []string) {
	for _, word := range secretWords {
		for _, c := range characters {
			clues = append(clues, word+string(c))
		}
	}
	return clues
}

const (
	// bare is a value without quotes. One that starts with $ only refers to a secret.
	bare = `([^\s"'` + "`" + `\\<>&;,$=({\[-][^\s"'` + "`" + `\\<>&;]{5,})`
	// inQuotes is a value in either kind of quotes, which may themselves be escaped.
	inQuotes = `\\?"([^\s"\\$][^"\\\n]{3,})|'([^\s'$][^'\n]{3,})`
	// keyBody goes no further than base64 and PEM headers do, because a preview may lack the last line.
	keyBody = `(?:(?:\s|\\[nr])*(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*|[A-Za-z0-9+/=]{16,}))*`
	keyEdge = ` [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----`
)

var secretWord = "(?:" + strings.Join(secretWords, "|") + ")"

// builtIn holds the well-known shapes. Their least lengths are below those of real tokens, because
// agents cut previews short. docs/redaction.md lists them.
var builtIn = []rule{
	shape(`sk-(?:ant|proj|svcacct|admin|or)-[\w-]{12,}|sk-[A-Za-z0-9]{20}[\w-]*`, "sk-"),
	shape(`gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{16,}`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
	shape(`gl(?:pat|ptt|rt|dt)-[\w.-]{15,}\w`, "glpat-", "glptt-", "glrt-", "gldt-"),
	shape(`(?:AKIA|ASIA)[A-Z0-9]{16,}`, "AKIA", "ASIA"),
	shape(`AIza[\w-]{20,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{16,}`, "AIza", "ya29.", "GOCSPX-"),
	shape(`xox[abeoprs]-[A-Za-z0-9-]{10,}|xapp-\d-[A-Za-z0-9-]{10,}`, "xox", "xapp-"),
	shape(`[sr]k_(?:live|test)_[A-Za-z0-9]{12,}|whsec_[A-Za-z0-9+/=]{16,}`, "_live_", "sk_test_", "rk_test_", "whsec_"),
	shape(`npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{20,}|dckr_pat_[\w-]{16,}`, "npm_", "pypi-Ag", "dckr_pat_"),
	shape(`(?:hf_|gsk_|xai-|pplx-)[A-Za-z0-9]{30,}`, "hf_", "gsk_", "xai-", "pplx-"),
	shape(`SG\.[\w-]{16,}\.[\w-]{16,}|do[opr]_v1_[0-9a-f]{32,}|shp(?:at|ss|ca)_[0-9a-f]{32}`, "SG.", "_v1_", "shpat_", "shpss_", "shpca_"),
	shape(`hv[sb]\.[\w-]{20,}|tskey-[a-z]+-[\w-]{16,}|AGE-SECRET-KEY-1[A-Z0-9]{20,}`, "hvs.", "hvb.", "tskey-", "AGE-SECRET-KEY-1"),
	shape(`S[UAO]A[A-Z2-7]{55}`, "SUA", "SAA", "SOA"),
	shape(`eyJ[\w-]{8,}\.eyJ[\w-]{8,}(?:\.[\w-]*)?`, "eyJ"),

	inContext(`-----BEGIN`+keyEdge+`(?:(?s:.*?)-----END`+keyEdge+`)`, "PRIVATE KEY"),
	inContext(`-----BEGIN`+keyEdge+keyBody, "PRIVATE KEY"),
	// The end of a command's output may start in the middle of a key.
	inContext(`(?m)^[A-Za-z0-9+/=\r\n]+-----END`+keyEdge, "PRIVATE KEY"),

	inContext(urlPassword, "://"),
	inContext(`hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})|discord\.com/api/webhooks/\d+/([\w-]{20,})`, "hooks.slack.com", "discord.com/api"),
	inContext(`(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token)\s+([\w.~+/=-]{8,})`, "authorization"),
	inContext(`Bearer ([\w.~+/=-]{20,})`, "Bearer "),
	inContext(`curl [^\n|;]*?(?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"'$][^\s"']{2,})`, "curl "),
	inContext(`(?i)`+secretWord+`=(?:`+inQuotes+`|`+bare+`)`, followedBy("=")...),
	inContext(`(?i)(?:^|\s)--[\w-]*`+secretWord+` (?:`+inQuotes+`|`+bare+`)`, followedBy(" ")...),
	inContext(`(?i)`+secretWord+`(?:\\?["']\s*:\s*|\s+=\s*)(?:`+inQuotes+`)`, followedBy(`"'\ `)...),
	setting(`(?i)`+secretWord+`(?::| +=) *["']?([\w.~+/=!@#%^*-]{8,})`, followedBy(": ")...),
}

// urlPassword runs up to the last @ before the path, because people do not escape their passwords.
const urlPassword = `://[^\s/:@"'<>]*:([^\s/"'<>$][^\s/"'<>]*)@`

// setting is a rule for "name: value", which prose has too. The value must have a letter and a digit.
func setting(pattern string, clues ...string) rule {
	r := inContext(pattern, clues...)
	find := r.find
	r.find = func(text string) []span {
		return slices.DeleteFunc(find(text), func(s span) bool {
			value := text[s.from:s.to]
			return !strings.ContainsAny(value, "0123456789") || strings.ToLower(value) == strings.ToUpper(value)
		})
	}
	return r
}

// isSecretMember reports whether the name of a member says that its whole value is a secret.
func isSecretMember(name []byte) bool {
	return slices.ContainsFunc(secretWords, func(word string) bool { return hasSuffixFold(name, word) })
}

package httpapi

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A browser never keeps the token, which on the daemon also opens NATS. A link carries a ticket, and
// the page trades that for a key. Both are passes: signed with the token, so that every server with
// that token honours them, and a new token ends them all. The page sends its key as a bearer token.
// A cookie would go to every other port on the host too, and with other sites' requests.
const loginPath = "/login"

// pass is a kind of credential. One is written as kind.expiry.nonce.signature.
type pass struct {
	kind     string
	lifetime time.Duration
}

var (
	ticket       = pass{"ticket", time.Hour}
	singleTicket = pass{"once", 5 * time.Minute}
	pageKey      = pass{"key", 30 * 24 * time.Hour}
)

// LoginOptions describes a link to the page. The zero value opens the list of tasks.
type LoginOptions struct {
	// Task is the id of a task to open.
	Task string
	// SingleUse makes the link log in only one browser, within 5 minutes. Use it for a link that others
	// may see, such as one on a command line.
	SingleUse bool
}

// LoginURL returns a link that logs browsers in to the page for the next hour. base is the address at which the
// handler is served, and token is its [Config.Token]. The link does not hold the token, and its credential is in
// the fragment, which browsers send to nobody.
func LoginURL(base, token string, options LoginOptions) string {
	kind := ticket
	if options.SingleUse {
		kind = singleTicket
	}
	fragment := url.Values{"login": {kind.issue(token, time.Now())}}
	if options.Task != "" {
		fragment.Set("task", options.Task)
	}
	return strings.TrimSuffix(base, "/") + "/#" + fragment.Encode()
}

func (p pass) issue(token string, now time.Time) string {
	return sign(token, fmt.Sprintf("%s.%d.%.10s", p.kind, now.Add(p.lifetime).Unix(), rand.Text()))
}

func sign(token, claim string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}

func (s *server) isPass(text string, p pass) bool {
	parts := strings.SplitN(text, ".", 4)
	if len(parts) != 4 || parts[0] != p.kind {
		return false
	}
	expiry, err := strconv.ParseInt(parts[1], 10, 64)
	signed := sign(s.Token, strings.Join(parts[:3], "."))
	return err == nil && time.Now().Unix() < expiry && hmac.Equal([]byte(text), []byte(signed))
}

func (s *server) isToken(text string) bool {
	return text != "" && hmac.Equal([]byte(text), []byte(s.Token))
}

func bearer(r *http.Request) string {
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credentials)
}

// login gives a key for a ticket or the token. A key buys no other, so it does expire.
func (s *server) login(w http.ResponseWriter, r *http.Request) {
	shown := bearer(r)
	if s.isToken(shown) || s.isPass(shown, ticket) || s.isPass(shown, singleTicket) && s.spent.spend(shown) {
		reply(w, http.StatusOK, "application/json", map[string]string{"key": pageKey.issue(s.Token, time.Now())})
	} else {
		refuse(w, problem(http.StatusUnauthorized, "that link or token is wrong, used or expired"))
	}
}

// spentTickets remembers single tickets until they have expired.
type spentTickets struct {
	mu sync.Mutex
	at map[string]time.Time
}

// spend reports whether the ticket was still unspent.
func (s *spentTickets) spend(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, spent := s.at[text]; spent {
		return false
	}
	maps.DeleteFunc(s.at, func(_ string, at time.Time) bool { return time.Since(at) > singleTicket.lifetime })
	s.at[text] = time.Now()
	return true
}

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

	"github.com/danielgtaylor/huma/v2"
)

// A browser never keeps the token, because on the daemon the token also gives access to NATS. Instead, a
// login link carries a short-lived ticket, and the page exchanges that for a key. Tickets and keys are signed
// with the token, so every server with that token accepts them, and a new token revokes them all.
//
// The page sends its key as a bearer token. A cookie would also be sent to every other port on the host, and
// with other sites' requests.

// credentialKind is a kind of signed credential. A credential is written as NAME.EXPIRY.NONCE.SIGNATURE.
type credentialKind struct {
	name     string
	lifetime time.Duration
}

var (
	ticket          = credentialKind{name: "ticket", lifetime: time.Hour}
	singleUseTicket = credentialKind{name: "once", lifetime: 5 * time.Minute}
	pageKey         = credentialKind{name: "key", lifetime: 30 * 24 * time.Hour}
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
// the fragment, which browsers do not send.
func LoginURL(base, token string, options LoginOptions) string {
	kind := ticket
	if options.SingleUse {
		kind = singleUseTicket
	}
	fragment := url.Values{"login": {kind.issue(token, time.Now())}}
	if options.Task != "" {
		fragment.Set("task", options.Task)
	}
	return strings.TrimSuffix(base, "/") + "/#" + fragment.Encode()
}

// issue returns a new credential of this kind, signed with the token.
func (k credentialKind) issue(token string, now time.Time) string {
	expiry := now.Add(k.lifetime).Unix()
	claim := fmt.Sprintf("%s.%d.%.10s", k.name, expiry, rand.Text())
	return sign(token, claim)
}

// verify reports whether a credential is of this kind, was signed with the token, and has not expired.
func (k credentialKind) verify(token, credential string) bool {
	parts := strings.SplitN(credential, ".", 4)
	if len(parts) != 4 || parts[0] != k.name {
		return false
	}
	expiry, err := strconv.ParseInt(parts[1], 10, 64)
	isCurrent := err == nil && time.Now().Unix() < expiry
	expected := sign(token, strings.Join(parts[:3], "."))
	return isCurrent && hmac.Equal([]byte(credential), []byte(expected))
}

// signatureBytes is how much of the HMAC a credential holds.
const signatureBytes = 18

// sign returns the claim followed by its signature.
func sign(token, claim string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:signatureBytes])
}

// bearerCredential returns the credential in the request's Authorization header, or "" if it has none.
func bearerCredential(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

// isToken reports whether a credential is the token itself. It compares in constant time.
func (s *server) isToken(credential string) bool {
	return credential != "" && hmac.Equal([]byte(credential), []byte(s.Token))
}

// hasReadToken reports whether a request bears the read-only token. It compares in constant time.
func (s *server) hasReadToken(r *http.Request) bool {
	return s.ReadToken != "" && hmac.Equal([]byte(bearerCredential(r)), []byte(s.ReadToken))
}

// outputPattern is the route of a task's output file. That is no part of the log, and holds what a recorder was
// told to leave out, so the read-only token does not reach it.
const outputPattern = "GET /v1/tasks/{id}/output"

// checkReadOnly returns the reason why the read-only token may not make a request, or nil. It goes by the method,
// so that it also covers routes that are added later.
func checkReadOnly(r *http.Request, pattern string) *huma.ErrorModel {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return newProblem(http.StatusForbidden, "the read-only token cannot stop tasks, record or log in")
	case pattern == outputPattern:
		return newProblem(http.StatusForbidden, "the read-only token cannot read a task's output file")
	}
	return nil
}

// isAuthorized reports whether a request has a token or a page's key. A ticket is good only for logging in.
func (s *server) isAuthorized(r *http.Request) bool {
	credential := bearerCredential(r)
	return s.isToken(credential) || s.hasReadToken(r) || pageKey.verify(s.Token, credential)
}

// login exchanges a ticket or the token for a key. It does not take a key, or else a key could be renewed
// for ever.
func (s *server) login(w http.ResponseWriter, r *http.Request) {
	credential := bearerCredential(r)
	var accepted bool
	switch {
	case s.isToken(credential), ticket.verify(s.Token, credential):
		accepted = true
	case singleUseTicket.verify(s.Token, credential):
		accepted = s.usedTickets.redeem(credential)
	}
	if !accepted {
		writeProblem(w, newProblem(http.StatusUnauthorized, "that link or token is wrong, used or expired"))
		return
	}
	key := pageKey.issue(s.Token, time.Now())
	writeJSON(w, http.StatusOK, "application/json", map[string]string{"key": key})
}

// usedTickets remembers the single-use tickets that this handler has accepted, until they have expired.
// The zero value is ready to use, and it is safe for concurrent use.
type usedTickets struct {
	mu     sync.Mutex
	usedAt map[string]time.Time
}

// redeem marks a ticket as used. It reports false if the ticket had been used before.
func (u *usedTickets) redeem(credential string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, isUsed := u.usedAt[credential]; isUsed {
		return false
	}
	if u.usedAt == nil {
		u.usedAt = map[string]time.Time{}
	}
	maps.DeleteFunc(u.usedAt, func(_ string, at time.Time) bool { return time.Since(at) > singleUseTicket.lifetime })
	u.usedAt[credential] = time.Now()
	return true
}

package opencode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	// requestTimeout is long enough for a server that has to load a folder before it answers.
	requestTimeout  = 45 * time.Second
	maxResponseSize = 128 << 20
)

var (
	errNotFound    = errors.New("not found")
	errDenied      = errors.New("the server wants its password; set OPENCODE_SERVER_PASSWORD to it")
	errNotOpencode = errors.New("the server has no event stream of opencode at /api/event or /global/event")
)

// httpClient follows no redirect, so that no request goes anywhere but to the server that was named.
var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// send makes a request, and treats any status other than 2xx as an error. On success, the caller must close
// the response's body.
func (a address) send(ctx context.Context, method, path string, query url.Values) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.base+path, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	if a.password != "" {
		request.SetBasicAuth(a.user, a.password)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // This drops the *url.Error, which only adds the method and the URL.
	}
	switch code := response.StatusCode; {
	case code/100 == 2:
		return response, nil
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		err = errDenied
	case code == http.StatusNotFound:
		err = fmt.Errorf("%s %s: %w", method, path, errNotFound)
	default:
		err = fmt.Errorf("%s %s: the server answered %d %s", method, path, code, http.StatusText(code))
	}
	return nil, errors.Join(err, response.Body.Close())
}

// reply is a JSON response. Each accessor returns a zero value if the body is of another type or the request failed.
type reply struct {
	// wrapper has the body as its member "body", because package wire parses only objects.
	wrapper wire.Object
	// nextCursor is the cursor of the next page, which version 1 sends in a header.
	nextCursor string
}

func (r reply) object() wire.Object            { return r.wrapper.Object("body") }
func (r reply) objects() iter.Seq[wire.Object] { return r.wrapper.Objects("body") }
func (r reply) isArray() bool                  { return r.wrapper.IsArray("body") }
func (r reply) isTrue() bool                   { return r.wrapper.True("body") }

// call makes a request, and parses the response, which may be empty.
func (a address) call(ctx context.Context, method, path string, query url.Values) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := a.send(ctx, method, path, query)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxResponseSize))
	if err != nil {
		return reply{}, fmt.Errorf("%s %s: %w", method, path, err)
	}
	// Both versions answer an unknown path with their web page.
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return reply{}, fmt.Errorf("%s %s: %w", method, path, errNotFound)
	}
	wrapper, err := wire.Parse(fmt.Appendf(nil, `{"body":%s}`, body))
	if err != nil && len(body) > 0 {
		return reply{}, fmt.Errorf("%s %s: the answer is not JSON", method, path)
	}
	return reply{wrapper: wrapper, nextCursor: response.Header.Get("X-Next-Cursor")}, nil
}

func (a address) get(ctx context.Context, path string, query url.Values) (reply, error) {
	return a.call(ctx, http.MethodGet, path, query)
}

// ignoreNotFound returns nil in place of errNotFound, for callers to whom something missing counts as empty.
func ignoreNotFound(err error) error {
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

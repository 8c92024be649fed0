package opencode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	// requestTimeout allows for a server that loads a folder before it answers.
	requestTimeout = 45 * time.Second
	maxAnswer      = 128 << 20
)

var (
	errNotFound    = errors.New("not found")
	errDenied      = errors.New("the server wants its password; set OPENCODE_SERVER_PASSWORD to it")
	errNotOpencode = errors.New("the server has no event stream of opencode at /api/event or /global/event")
)

// web follows no redirect, so that no request goes anywhere but to the server that was named.
var web = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// send makes a request. Unless it fails, the caller closes the answer's body.
func (a address) send(ctx context.Context, method, path string, query url.Values) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.base+path, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	if a.password != "" {
		request.SetBasicAuth(a.user, a.password)
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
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

// answer is the body of a response, as the member "body", and the cursor of version 1's next page.
type answer struct {
	wire.Object
	next string
}

func (a answer) body() wire.Object { return a.Object.Object("body") }

func (a address) call(ctx context.Context, method, path string, query url.Values) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := a.send(ctx, method, path, query)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return answer{}, fmt.Errorf("%s %s: %w", method, path, err)
	}
	// Both versions answer an unknown path with their web page.
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return answer{}, fmt.Errorf("%s %s: %w", method, path, errNotFound)
	}
	object, err := wire.Parse(fmt.Appendf(nil, `{"body":%s}`, body))
	if err != nil && len(body) > 0 {
		return answer{}, fmt.Errorf("%s %s: the answer is not JSON", method, path)
	}
	return answer{object, response.Header.Get("X-Next-Cursor")}, nil
}

func (a address) get(ctx context.Context, path string, query url.Values) (answer, error) {
	return a.call(ctx, http.MethodGet, path, query)
}

// unlessNotFound drops the error for something that the server does not have, which counts as empty.
func unlessNotFound(err error) error {
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

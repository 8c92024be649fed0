package opencode

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// errBadURL does not repeat the URL, because that may hold a password.
var errBadURL = errors.New("the URL must be like http://127.0.0.1:4096")

// Target says which server to follow.
type Target struct {
	// URL is nil for opencode's local service.
	URL *url.URL
	// User and Password are used if the URL has none of its own.
	User, Password string
	// ServiceFile is the file in which the local service publishes its URL and password.
	ServiceFile string
}

// ParseTarget returns the target for a server's URL, or for the local service if the URL is empty.
// It takes the rest from opencode's own environment variables.
func ParseTarget(rawURL string) (Target, error) {
	home, _ := os.UserHomeDir() // Without a home the file is not found, and that error shows the path.
	stateDir := cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	target := Target{
		User:        os.Getenv("OPENCODE_SERVER_USERNAME"),
		Password:    os.Getenv("OPENCODE_SERVER_PASSWORD"),
		ServiceFile: filepath.Join(stateDir, "opencode", "service.json"),
	}
	var err error
	if rawURL != "" {
		target.URL, err = parseBaseURL(rawURL)
	}
	return target, err
}

// Host returns the name of the machine on which the server's tasks run, or "" if that is unknown.
func (t Target) Host() string {
	if t.URL != nil {
		name := t.URL.Hostname()
		address := net.ParseIP(name)
		isLocal := name == "localhost" || address.IsLoopback() || address.IsUnspecified()
		if !isLocal {
			return name
		}
	}
	name, _ := os.Hostname()
	return name
}

// parseBaseURL returns a server's base URL. The input may lack the scheme, and may be the URL of the event stream.
func parseBaseURL(rawURL string) (*url.URL, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, errBadURL
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	if !isHTTP || u.Hostname() == "" {
		return nil, errBadURL
	}
	for _, suffix := range []string{"/", "/api/event", "/global/event", "/event"} {
		u.Path = strings.TrimSuffix(u.Path, suffix)
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: u.Path}, nil
}

// address is a server's current URL and the credentials for it.
type address struct {
	// base has no credentials, so it can be shown and stored.
	base           string
	user, password string
}

// newAddress prefers the credentials in the URL to those that are given separately.
func newAddress(u *url.URL, user, password string) address {
	urlPassword, _ := u.User.Password()
	withoutCredentials := *u
	withoutCredentials.User = nil
	return address{
		base:     withoutCredentials.String(),
		user:     cmp.Or(u.User.Username(), user, "opencode"),
		password: cmp.Or(urlPassword, password),
	}
}

// canonical returns a form of the URL that is the same for the usual spellings of one server's address.
func (a address) canonical() string {
	return strings.NewReplacer("//localhost:", "//127.0.0.1:", "//0.0.0.0:", "//127.0.0.1:").Replace(strings.ToLower(a.base))
}

// resolve returns the target's current address. It reads the service file on every call, because a restart
// of the service may change it.
func (t Target) resolve() (address, error) {
	service, serviceErr := readServiceFile(t.ServiceFile)
	if t.URL == nil {
		return service, serviceErr
	}
	addr := newAddress(t.URL, t.User, t.Password)
	// The service's password must not be sent to any other server.
	isService := serviceErr == nil && addr.canonical() == service.canonical()
	if isService && addr.password == "" {
		addr.password = service.password
	}
	return addr, nil
}

func readServiceFile(path string) (address, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return address{}, fmt.Errorf("opencode's service is not running (there is no %s); for `opencode serve` or version 1, give the server's URL", path)
	}
	if err != nil {
		return address{}, err
	}
	service, _ := wire.Parse(data) // A file that is not JSON is reported below as having no URL.
	u, err := parseBaseURL(service.Text("url"))
	if err != nil {
		return address{}, fmt.Errorf("%s does not give the service's URL", path)
	}
	return newAddress(u, "", service.Text("password")), nil
}

package opencode

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// Target says which server to follow.
type Target struct {
	// URL is nil for the local service.
	URL *url.URL
	// User and Password are for a URL that has none of its own.
	User, Password string
	// ServiceFile is where the local service says how to reach it.
	ServiceFile string
}

// ParseTarget reads a server's URL, which may be empty, and opencode's own environment variables.
func ParseTarget(address string) (t Target, err error) {
	t.User, t.Password = os.Getenv("OPENCODE_SERVER_USERNAME"), os.Getenv("OPENCODE_SERVER_PASSWORD")
	home, _ := os.UserHomeDir() // without one, the file is not found, and the message says where it was sought
	t.ServiceFile = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "opencode", "service.json")
	if address != "" {
		t.URL, err = parseURL(address)
	}
	return t, err
}

// parseURL takes a server's address with or without its scheme, or that of its event stream.
func parseURL(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The address is not repeated, because it may hold a password.
		return nil, errors.New("the URL must be like http://127.0.0.1:4096")
	}
	for _, suffix := range []string{"/", "/api/event", "/global/event", "/event"} {
		u.Path = strings.TrimSuffix(u.Path, suffix)
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: u.Path}, nil
}

// address is where a server is now, and how to be let in.
type address struct {
	// base has no credentials, so it can be shown and stored.
	base           string
	user, password string
}

// name is the same for the usual spellings of one server's address.
func (a address) name() string {
	return strings.NewReplacer("//localhost:", "//127.0.0.1:", "//0.0.0.0:", "//127.0.0.1:").Replace(strings.ToLower(a.base))
}

// locate reads the service's file anew each time, because a restart may change what it says.
func (t Target) locate() (address, error) {
	service, err := readService(t.ServiceFile)
	if t.URL == nil {
		return service, err
	}
	given := addressOf(t.URL, t.User, t.Password)
	// The service's password goes to no other server.
	if given.password == "" && err == nil && given.name() == service.name() {
		given.password = service.password
	}
	return given, nil
}

func addressOf(u *url.URL, user, password string) address {
	own, _ := u.User.Password()
	bare := *u
	bare.User = nil
	return address{bare.String(), cmp.Or(u.User.Username(), user, "opencode"), cmp.Or(own, password)}
}

func readService(path string) (address, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return address{}, fmt.Errorf("opencode's service is not running (there is no %s); for `opencode serve` or version 1, give the server's URL", path)
	} else if err != nil {
		return address{}, err
	}
	state, _ := wire.Parse(data) // then it has no URL
	u, err := parseURL(state.Text("url"))
	if err != nil {
		return address{}, fmt.Errorf("%s does not give the service's URL", path)
	}
	return addressOf(u, "", state.Text("password")), nil
}

// Package connect connects a command to its log: the private daemon, or the server that the
// environment names.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tasklog-dev/tasklog/internal/daemon"
)

// Settings is what the environment says of the log. docs/commands.md and docs/operations.md
// list the variables.
type Settings struct {
	Home daemon.Home
	// URL lists the servers of an external log. If it is empty, the daemon in Home is used.
	URL, Domain string
	// SpoolLimit is 0 unless the environment sets one.
	SpoolLimit int64

	servers []*url.URL
}

// FromEnvironment reads the settings.
func FromEnvironment() (Settings, error) {
	s := Settings{URL: strings.TrimSpace(os.Getenv("TASKLOG_URL")), Domain: os.Getenv("TASKLOG_DOMAIN")}
	if text := os.Getenv("TASKLOG_SPOOL_LIMIT"); text != "" {
		limit, err := humanize.ParseBytes(text)
		if err != nil || limit > 1<<50 {
			return s, fmt.Errorf("TASKLOG_SPOOL_LIMIT is %q, which is not a size like 256MiB", text)
		}
		s.SpoolLimit = max(int64(limit), 1)
	}
	var err error
	if s.servers, err = parseServers(s.URL); err != nil {
		return s, err
	}
	home := os.Getenv("TASKLOG_HOME")
	if home == "" {
		user, err := os.UserHomeDir()
		if err != nil && s.URL != "" {
			return s, nil // a service in a container needs no home
		} else if err != nil {
			return s, fmt.Errorf("set TASKLOG_HOME: %w", err)
		}
		home = filepath.Join(user, ".tasklog")
	}
	home, err = filepath.Abs(home)
	s.Home = daemon.Home(home)
	return s, err
}

var defaultPorts = map[string]string{"nats": "4222", "tls": "4222", "ws": "80", "wss": "443"}

// parseServers reads TASKLOG_URL. Its errors do not quote it, because it may hold a password.
func parseServers(list string) (servers []*url.URL, err error) {
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		} else if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		if err != nil || !isServer(server) {
			return nil, fmt.Errorf("server %d in TASKLOG_URL is not an address like nats://host:4222 "+
				"(a password with punctuation belongs in TASKLOG_PASSWORD)", len(servers)+1)
		}
		servers = append(servers, server)
	}
	if servers == nil && list != "" {
		return nil, errors.New("TASKLOG_URL names no server")
	}
	return servers, nil
}

func isServer(u *url.URL) bool {
	// A password with /, ? or # in it ends the host early, and leaves the @ in what follows.
	spilled := strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
	return u.Hostname() != "" && defaultPorts[u.Scheme] != "" && !spilled
}

// Private reports whether the log is the daemon's.
func (s Settings) Private() bool { return s.URL == "" }

// Name names the log without giving away a credential. The order and spelling of its servers do not matter.
func (s Settings) Name() string {
	if s.Private() {
		return "local"
	}
	var hosts []string
	for _, server := range s.servers {
		hosts = append(hosts, net.JoinHostPort(strings.ToLower(server.Hostname()), cmp.Or(server.Port(), defaultPorts[server.Scheme])))
	}
	slices.Sort(hosts)
	return strings.TrimSuffix(strings.Join(hosts, ",")+"/"+s.Domain, "/")
}

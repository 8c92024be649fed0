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

// maxSpoolLimit is far above any real limit, and keeps sums of sizes from overflowing.
const maxSpoolLimit = 1 << 50

// defaultPorts gives the port for each URL scheme that NATS supports.
var defaultPorts = map[string]string{"nats": "4222", "tls": "4222", "ws": "80", "wss": "443"}

// Settings says where the log is. docs/commands.md and docs/server.md list the environment variables.
type Settings struct {
	// Home is the absolute path of the folder for spools, output files and the daemon's store.
	// It can be empty only if the log is external.
	Home daemon.Home
	// URL lists the servers of an external log. If it is empty, the daemon in Home is used.
	URL string
	// Domain is the JetStream domain of an external log, if it has one.
	Domain string
	// SpoolLimit is in bytes. It is 0 unless the environment sets a limit.
	SpoolLimit int64

	// servers is URL, parsed. It is empty exactly when URL is.
	servers []*url.URL
	// variable looks up the credentials, which are read when they are needed.
	variable func(name string) string
}

// FromEnvironment reads the settings. With an error, it returns those that it had read by then.
func FromEnvironment() (Settings, error) { return FromVariables(os.Getenv) }

// pathVariables are those of [LogVariables] that name a file.
var pathVariables = []string{"TASKLOG_CREDS", "TASKLOG_NKEY", "TASKLOG_CA", "TASKLOG_CERT", "TASKLOG_KEY"}

// LogVariables lists the variables that say where an external log is, and how to connect to it.
var LogVariables = append([]string{
	"TASKLOG_URL", "TASKLOG_DOMAIN", "TASKLOG_INBOX", "TASKLOG_USER", "TASKLOG_PASSWORD", "TASKLOG_NATS_TOKEN",
}, pathVariables...)

// PortableVariables returns those of [LogVariables] that are set, with paths that hold in any working folder.
func PortableVariables() map[string]string {
	values := map[string]string{}
	for _, name := range LogVariables {
		value := os.Getenv(name)
		if value == "" {
			continue
		}
		if absolute, err := filepath.Abs(value); err == nil && slices.Contains(pathVariables, name) {
			value = absolute
		}
		values[name] = value
	}
	return values
}

// FromVariables is like [FromEnvironment], with another source of variables.
func FromVariables(variable func(name string) string) (Settings, error) {
	settings := Settings{
		variable: variable,
		URL:      strings.TrimSpace(variable("TASKLOG_URL")),
		Domain:   variable("TASKLOG_DOMAIN"),
	}
	var err error
	settings.SpoolLimit, err = parseSpoolLimit(variable("TASKLOG_SPOOL_LIMIT"))
	if err != nil {
		return settings, err
	}
	settings.servers, err = parseServers(settings.URL)
	if err != nil {
		return settings, err
	}
	settings.Home, err = settings.findHome()
	return settings, err
}

// Private reports whether the log is the private daemon's, and not on an external server.
func (s Settings) Private() bool { return s.URL == "" }

// Name identifies the log without revealing a credential. It is the same however the servers are ordered
// or spelled in URL.
func (s Settings) Name() string {
	if s.Private() {
		return "local"
	}
	var addresses []string
	for _, server := range s.servers {
		host := strings.ToLower(server.Hostname())
		port := cmp.Or(server.Port(), defaultPorts[server.Scheme])
		addresses = append(addresses, net.JoinHostPort(host, port))
	}
	slices.Sort(addresses)
	return strings.TrimSuffix(strings.Join(addresses, ",")+"/"+s.Domain, "/")
}

// findHome returns TASKLOG_HOME, or else ~/.tasklog.
func (s Settings) findHome() (daemon.Home, error) {
	home := s.variable("TASKLOG_HOME")
	if home == "" {
		userHome, err := os.UserHomeDir()
		if err != nil && s.Private() {
			return "", fmt.Errorf("set TASKLOG_HOME: %w", err)
		}
		if err != nil {
			return "", nil // a service in a container has no home, and needs none
		}
		home = string(daemon.DefaultHome(userHome))
	}
	home, err := filepath.Abs(home)
	return daemon.Home(home), err
}

// parseSpoolLimit reads TASKLOG_SPOOL_LIMIT. A limit of 0 becomes 1 byte, because 0 means that none was set.
func parseSpoolLimit(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	limit, err := humanize.ParseBytes(text)
	if err != nil || limit > maxSpoolLimit {
		return 0, fmt.Errorf("TASKLOG_SPOOL_LIMIT is %q, which is not a size like 256MiB", text)
	}
	return max(int64(limit), 1), nil
}

// parseServers reads TASKLOG_URL. Its errors do not quote the list, because that may hold a password.
func parseServers(list string) ([]*url.URL, error) {
	var servers []*url.URL
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		if err != nil || !isServerURL(server) {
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

func isServerURL(server *url.URL) bool {
	knownScheme := defaultPorts[server.Scheme] != ""
	// A password with /, ? or # in it ends the host early, and leaves the @ in what follows.
	passwordMisparsed := strings.Contains(server.Path+server.RawQuery+server.Fragment, "@")
	return server.Hostname() != "" && knownScheme && !passwordMisparsed
}

// Package link connects a command to its log: the private daemon, or the server that the
// environment names.
package link

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/record"
)

const defaultSpoolLimit = 256 << 20

// Settings is what the environment says of the log. docs/commands.md lists the variables.
type Settings struct {
	Home daemon.Home
	// URL lists the servers of an external log. If it is empty, the daemon in Home is used.
	URL, Domain string

	spoolLimit int64
}

// FromEnvironment reads the settings.
func FromEnvironment() (Settings, error) {
	s := Settings{URL: os.Getenv("TASKLOG_URL"), Domain: os.Getenv("TASKLOG_DOMAIN"), spoolLimit: defaultSpoolLimit}
	if text := os.Getenv("TASKLOG_SPOOL_LIMIT"); text != "" {
		limit, err := humanize.ParseBytes(text)
		if err != nil || limit > 1<<50 {
			return s, fmt.Errorf("TASKLOG_SPOOL_LIMIT is %q, which is not a size like 256MiB", text)
		}
		s.spoolLimit = int64(limit)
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
	home, err := filepath.Abs(home)
	s.Home = daemon.Home(home)
	return s, err
}

// Private reports whether the log is the daemon's.
func (s Settings) Private() bool { return s.URL == "" }

// Name names the log without giving away a credential.
func (s Settings) Name() string {
	if s.Private() {
		return "local"
	}
	var hosts []string
	for server := range strings.SplitSeq(s.URL, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if parsed, err := url.Parse(server); err == nil {
			hosts = append(hosts, parsed.Host)
		} else {
			hosts = append(hosts, server[strings.LastIndex(server, "@")+1:])
		}
	}
	slices.Sort(hosts)
	return strings.TrimSuffix(strings.Join(hosts, ",")+"/"+s.Domain, "/")
}

// Spools returns where this user's frames wait for this log.
func (s Settings) Spools() record.Spools {
	spools := record.Spools{Log: s.Name(), Limit: s.spoolLimit}
	if s.Home != "" {
		spools.Dir = s.Home.Path("spool")
	}
	return spools
}

// credentials returns the options with which to reach an external server.
func credentials() ([]nats.Option, error) {
	var options []nats.Option
	if path := os.Getenv("TASKLOG_CREDS"); path != "" {
		options = append(options, nats.UserCredentials(path))
	}
	if path := os.Getenv("TASKLOG_NKEY"); path != "" {
		option, err := nats.NkeyOptionFromSeed(path)
		if err != nil {
			return nil, fmt.Errorf("read TASKLOG_NKEY: %w", err)
		}
		options = append(options, option)
	}
	if token := os.Getenv("TASKLOG_NATS_TOKEN"); token != "" {
		options = append(options, nats.Token(token))
	}
	if user := os.Getenv("TASKLOG_USER"); user != "" {
		options = append(options, nats.UserInfo(user, os.Getenv("TASKLOG_PASSWORD")))
	}
	if path := os.Getenv("TASKLOG_CA"); path != "" {
		options = append(options, nats.RootCAs(path))
	}
	if path := os.Getenv("TASKLOG_CERT"); path != "" {
		options = append(options, nats.ClientCert(path, cmp.Or(os.Getenv("TASKLOG_KEY"), path)))
	}
	if prefix := os.Getenv("TASKLOG_INBOX"); prefix != "" {
		options = append(options, nats.CustomInboxPrefix(prefix))
	}
	return options, nil
}

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// container is a service of docker-compose.yml.
type container struct {
	Command, Ports, Volumes []string
	Environment             map[string]string
	Healthcheck             struct{ Test []string }
}

// secret stands for a line of .env. The server would read a bare one as a number.
func secret(variable string) string { return "1k" + strings.ToLower(variable) }

func password(role string) string { return secret("NATS_" + strings.ToUpper(role) + "_PASSWORD") }

func readCompose(t *testing.T) map[string]container {
	text, err := os.ReadFile("../../../docker-compose.yml")
	if err != nil {
		t.Fatal(err)
	}
	expanded := os.Expand(string(text), func(reference string) string {
		variable, _, _ := strings.Cut(reference, ":?")
		return secret(variable)
	})
	var file struct{ Services map[string]container }
	if err := yaml.Unmarshal([]byte(expanded), &file); err != nil {
		t.Fatal(err)
	}
	return file.Services
}

// site is docker-compose.yml as plain processes, with its own arguments, variables and configuration
// files. Only addresses and folders differ, and every connection goes through a proxy.
type site struct {
	t                 *testing.T
	binary            string
	servers, services []*daemon
	// addresses holds the servers' own, and checks the URLs of all health checks.
	addresses, checks []string
	// stores holds the servers' folders.
	stores []string
	// networks holds the proxies of each way to the servers, by who takes it.
	networks map[string][]*logtest.Proxy
}

// newSite starts all three servers, or the first alone, and waits until the log can be read.
func newSite(t *testing.T, binary string, nodes int) *site {
	s := &site{t: t, binary: binary, networks: map[string][]*logtest.Proxy{}}
	compose := readCompose(t)
	s.startServers(compose, nodes)
	s.awaitHealth()
	for _, name := range []string{"tasklog-1", "tasklog-2"} {
		c, listen := compose[name], freeAddress()
		places := []string{"0.0.0.0:8080", listen, "127.0.0.1:8080", listen, "--replicas=3", fmt.Sprint("--replicas=", nodes)}
		places = append(places, c.Environment["TASKLOG_URL"], s.route(name))
		s.services = append(s.services, s.start(name, binary, c, strings.NewReplacer(places...), newUser(t).env))
	}
	s.awaitHealth()
	client := api.New(s.connect("service"))
	eventually(t, "the log can be read", func() bool {
		_, err := client.List(t.Context(), tasklog.Filter{}, api.ListOptions{})
		return err == nil
	})
	return s
}

func (s *site) startServers(compose map[string]container, nodes int) {
	config, err := filepath.Abs("../../../deploy")
	if err != nil {
		s.t.Fatal(err)
	}
	var listens, routes []string
	for i := range nodes {
		name := fmt.Sprint("nats-", i+1)
		listens = append(listens, freeAddress())
		proxy := logtest.NewProxy(s.t, listens[i])
		if routes = append(routes, name+":6222", proxy.Addr()); nodes > 1 {
			s.networks["routes to "+name] = []*logtest.Proxy{proxy}
		}
	}
	for i := range nodes {
		name, address, monitor := fmt.Sprint("nats-", i+1), freeAddress(), freeAddress()
		c := compose[name]
		c.Command = append(slices.Clip(c.Command), "--addr=127.0.0.1", "--port="+port(address), "--cluster_advertise="+name+":6222")
		if nodes == 1 {
			c.Command = slices.DeleteFunc(c.Command, func(arg string) bool {
				return strings.HasPrefix(arg, "--cluster") || strings.HasPrefix(arg, "--routes")
			})
		}
		s.stores = append(s.stores, s.t.TempDir())
		places := append(slices.Clip(routes), "0.0.0.0:6222", listens[i], "127.0.0.1:8222", monitor, "=8222", "="+port(monitor),
			"=/etc/nats", "="+config, "=/data", "="+s.stores[i])
		s.addresses = append(s.addresses, address)
		s.servers = append(s.servers, s.start(name, os.Args[0], c, strings.NewReplacer(places...), []string{asServer}))
	}
}

func (s *site) start(name, program string, c container, places *strings.Replacer, env []string) *daemon {
	argv := []string{program}
	for _, arg := range c.Command {
		argv = append(argv, places.Replace(arg))
	}
	for variable, value := range c.Environment {
		env = append(env, variable+"="+places.Replace(value))
	}
	s.checks = append(s.checks, places.Replace(c.Healthcheck.Test[len(c.Healthcheck.Test)-1]))
	return startDaemon(s.t, name, argv, env)
}

func (s *site) awaitHealth() {
	for _, url := range s.checks {
		eventually(s.t, url+" is healthy", func() bool {
			response, err := (&http.Client{Timeout: 10 * time.Second}).Get(url)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}
}

// route returns a TASKLOG_URL that leads through the proxies of one network.
func (s *site) route(network string) string {
	var urls []string
	for i, address := range s.addresses {
		if len(s.networks[network]) == i {
			s.networks[network] = append(s.networks[network], logtest.NewProxy(s.t, address))
		}
		urls = append(urls, "nats://"+s.networks[network][i].Addr())
	}
	return strings.Join(urls, ",")
}

func (s *site) set(network string, state logtest.Network) {
	for _, proxy := range s.networks[network] {
		proxy.Set(state)
	}
}

// user returns a new user with a role's credentials, whose network is named after the role.
func (s *site) user(role string) *user {
	u := newUser(s.t, "TASKLOG_URL="+s.route(role), "TASKLOG_USER="+role, "TASKLOG_PASSWORD="+password(role))
	u.binary = s.binary
	return u
}

// connect opens a connection that goes through no proxy.
func (s *site) connect(role string) jetstream.JetStream {
	nc, err := nats.Connect(strings.Join(s.addresses, ","),
		nats.UserInfo(role, password(role)), nats.CustomInboxPrefix(nats.InboxPrefix+role), nats.Timeout(30*time.Second),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(50*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	if err != nil {
		s.t.Fatal(err)
	}
	return js
}

func freeAddress() string { return fmt.Sprint("127.0.0.1:", logtest.UnusedPort()) }

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// eventually is logtest.Until for conditions that cost a process or an election.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

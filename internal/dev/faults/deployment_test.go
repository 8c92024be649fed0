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

// secret returns the value that a variable of .env has in these tests. It starts with "1k", which the
// server would read as a number if the compose file did not quote it.
func secret(variable string) string { return "1k" + strings.ToLower(variable) }

func password(role string) string { return secret("NATS_" + strings.ToUpper(role) + "_PASSWORD") }

// readCompose returns the services of docker-compose.yml, with a secret in place of each variable.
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

// deployment runs docker-compose.yml as plain processes, with its own arguments, variables and
// configuration files. Only addresses and folders differ, and every connection goes through a proxy.
type deployment struct {
	t                 *testing.T
	binary            string
	servers, services []*process
	// addresses holds the servers' own addresses, without a proxy.
	addresses []string
	// healthURLs holds the health check of each process.
	healthURLs []string
	// stores holds the servers' folders.
	stores []string
	// networks holds groups of proxies that a fault breaks together, by name. Each service and each role
	// has a network with a proxy for each server. The cluster routes to one server are a network too.
	networks map[string][]*logtest.Proxy
}

// newDeployment starts the first nodes servers and both services, and waits until the log can be read.
func newDeployment(t *testing.T, binary string, nodes int) *deployment {
	dep := &deployment{t: t, binary: binary, networks: map[string][]*logtest.Proxy{}}
	compose := readCompose(t)
	dep.startServers(compose, nodes)
	dep.awaitHealth()
	for _, name := range []string{"tasklog-1", "tasklog-2"} {
		c := compose[name]
		listen := freeAddress()
		replacer := strings.NewReplacer(
			"0.0.0.0:8080", listen,
			"127.0.0.1:8080", listen,
			"--replicas=3", fmt.Sprint("--replicas=", nodes),
			c.Environment["TASKLOG_URL"], dep.urlThrough(name),
		)
		dep.services = append(dep.services, dep.start(name, binary, c, replacer, newUser(t).env))
	}
	dep.awaitHealth()
	client := api.New(dep.connect("service"))
	eventually(t, "the log can be read", func() bool {
		_, err := client.List(t.Context(), tasklog.Filter{}, api.ListOptions{})
		return err == nil
	})
	return dep
}

func (dep *deployment) startServers(compose map[string]container, nodes int) {
	config, err := filepath.Abs("../../../deploy")
	if err != nil {
		dep.t.Fatal(err)
	}
	// clusterAddresses holds where each server listens for the others.
	var clusterAddresses []string
	// routes holds pairs for a replacer: a server's route in the compose file, and the proxy in front of it.
	var routes []string
	for i := range nodes {
		name := fmt.Sprint("nats-", i+1)
		clusterAddresses = append(clusterAddresses, freeAddress())
		proxy := logtest.NewProxy(dep.t, clusterAddresses[i])
		routes = append(routes, name+":6222", proxy.Addr())
		if nodes > 1 {
			dep.networks["routes to "+name] = []*logtest.Proxy{proxy}
		}
	}
	for i := range nodes {
		name := fmt.Sprint("nats-", i+1)
		address := freeAddress()
		monitor := freeAddress()
		c := compose[name]
		c.Command = append(slices.Clip(c.Command), "--addr=127.0.0.1", "--port="+port(address), "--cluster_advertise="+name+":6222")
		if nodes == 1 {
			c.Command = slices.DeleteFunc(c.Command, func(arg string) bool {
				return strings.HasPrefix(arg, "--cluster") || strings.HasPrefix(arg, "--routes")
			})
		}
		dep.stores = append(dep.stores, dep.t.TempDir())
		replacements := append(slices.Clip(routes),
			"0.0.0.0:6222", clusterAddresses[i],
			"127.0.0.1:8222", monitor,
			"=8222", "="+port(monitor),
			"=/etc/nats", "="+config,
			"=/data", "="+dep.stores[i],
		)
		dep.addresses = append(dep.addresses, address)
		dep.servers = append(dep.servers, dep.start(name, os.Args[0], c, strings.NewReplacer(replacements...), []string{asServer}))
	}
}

// start runs a container's command as a process. replacer turns the addresses and folders of the compose
// file into local ones.
func (dep *deployment) start(name, program string, c container, replacer *strings.Replacer, env []string) *process {
	argv := []string{program}
	for _, arg := range c.Command {
		argv = append(argv, replacer.Replace(arg))
	}
	for variable, value := range c.Environment {
		env = append(env, variable+"="+replacer.Replace(value))
	}
	healthURL := c.Healthcheck.Test[len(c.Healthcheck.Test)-1]
	dep.healthURLs = append(dep.healthURLs, replacer.Replace(healthURL))
	return startProcess(dep.t, name, argv, env)
}

func (dep *deployment) awaitHealth() {
	for _, url := range dep.healthURLs {
		eventually(dep.t, url+" is healthy", func() bool {
			return answersOK(&http.Client{Timeout: 10 * time.Second}, url)
		})
	}
}

// answersOK reports whether a GET of url gives status 200.
func answersOK(client *http.Client, url string) bool {
	response, err := client.Get(url)
	if err != nil {
		return false
	}
	closeErr := response.Body.Close()
	return closeErr == nil && response.StatusCode == http.StatusOK
}

// urlThrough returns a TASKLOG_URL that leads through the proxies of one network. It creates them on first use.
func (dep *deployment) urlThrough(network string) string {
	var urls []string
	for i, address := range dep.addresses {
		if len(dep.networks[network]) == i {
			dep.networks[network] = append(dep.networks[network], logtest.NewProxy(dep.t, address))
		}
		urls = append(urls, "nats://"+dep.networks[network][i].Addr())
	}
	return strings.Join(urls, ",")
}

func (dep *deployment) setNetwork(network string, state logtest.Network) {
	for _, proxy := range dep.networks[network] {
		proxy.Set(state)
	}
}

// user returns a new user with a role's credentials, whose network is named after the role.
func (dep *deployment) user(role string) *user {
	u := newUser(dep.t, "TASKLOG_URL="+dep.urlThrough(role), "TASKLOG_USER="+role, "TASKLOG_PASSWORD="+password(role))
	u.binary = dep.binary
	return u
}

// connect opens a connection that goes through no proxy.
func (dep *deployment) connect(role string) jetstream.JetStream {
	nc, err := nats.Connect(strings.Join(dep.addresses, ","),
		nats.UserInfo(role, password(role)), nats.CustomInboxPrefix(nats.InboxPrefix+role), nats.Timeout(30*time.Second),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(50*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if err != nil {
		dep.t.Fatal(err)
	}
	dep.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	if err != nil {
		dep.t.Fatal(err)
	}
	return js
}

func freeAddress() string { return fmt.Sprint("127.0.0.1:", logtest.UnusedPort()) }

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

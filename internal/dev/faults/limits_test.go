package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
)

// limitedServer is an external server whose configuration can change, with a service on it.
type limitedServer struct {
	*user
	server    *server.Server
	healthURL string
	// configure writes the server's configuration, and returns its path.
	configure func(config string) string
}

func newLimitedServer(t *testing.T, config string) *limitedServer {
	u := newUser(t, "TASKLOG_USER=a", "TASKLOG_PASSWORD=a", "TASKLOG_TOKEN=t")
	store := t.TempDir()
	address := freeAddress()
	l := &limitedServer{user: u, healthURL: "http://" + address + "/healthz"}
	l.configure = func(config string) string {
		config = strings.Replace(config, "jetstream: {", fmt.Sprintf("jetstream: {store_dir: %q, ", store), 1)
		return u.writeFile("nats.conf", "listen: \"127.0.0.1:-1\"\n"+config)
	}
	options := must(server.ProcessConfigFile(l.configure(config)))
	options.NoSigs = true
	options.NoLog = true
	l.server = must(server.NewServer(options))
	l.server.Start()
	t.Cleanup(func() {
		l.server.Shutdown()
		l.server.WaitForShutdown()
	})
	if !l.server.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	l.user = u.with("TASKLOG_URL=" + l.server.ClientURL())
	startProcess(t, "service", []string{u.binary, "serve", "--listen", address}, l.env)
	l.run("", "ls")
	return l
}

func (l *limitedServer) reload(config string) {
	l.configure(config)
	check(l.server.Reload())
}

func (l *limitedServer) healthy() bool {
	return answersOK(http.DefaultClient, l.healthURL)
}

func (l *limitedServer) ingest(session string, count, size int, flags ...string) result {
	return l.try("", append([]string{"ingest", "--json", l.writeFile(session+".jsonl", shells(session, count, size))}, flags...)...)
}

func accountLimit(size string) string {
	return fmt.Sprintf("jetstream: {max_file_store: 10GB}\naccounts: {A: {jetstream: {max_file: %s}, users: [{user: a, password: a}]}}", size)
}

func TestAFrameThatDoesNotFitIsRefusedAndStoredLater(t *testing.T) {
	t.Parallel()
	l := newLimitedServer(t, accountLimit("3MB"))
	if r := l.ingest("large", 1, 5_000_000); r.code != 1 || !strings.Contains(r.stderr, "storage limit") {
		t.Errorf("past the limit, ingest exited with %d: %s", r.code, r.stderr)
	}
	l.reload(accountLimit("100MB"))
	wantJSON(t, l.ingest("large", 1, 5_000_000).stdout, "tasks.completed", "1")
	l.run("", "verify")
}

func TestAFullStoreWarnsRefusesAndGoesOn(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"server": "jetstream: {max_file_store: 6MB}", "account": accountLimit("6MB")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLimitedServer(t, config)
			var warned bool
			var r result
			for i := 0; r.code == 0; i++ {
				warned = strings.Contains(l.run("", "status").stdout, "recording stops shortly before")
				r = l.ingest(fmt.Sprint("old-", i), 10, 20_000, "--label", "old=yes")
			}
			if !warned || !strings.Contains(r.stderr, "the log has no room") || !strings.Contains(r.stderr, "tasklog prune") {
				t.Fatalf("warned first: %v; ingest exited with %d: %s", warned, r.code, r.stderr)
			}
			w := l.wrap("cat")
			w.emit(t, shells("live", 3, 1))
			w.awaitStderr(t, "frames are waiting in")
			if status := l.run("", "status", "--json").stdout; l.healthy() || !gjson.Get(status, "unwritable").Exists() {
				t.Errorf("a full store counts as healthy: %s", status)
			}

			l.run("", "prune", "--label", "old=yes", "--include-open", "--yes")
			w.awaitStderr(t, "the log is back")
			eventually(t, "the service is healthy", l.healthy)
			wantJSON(t, l.run("", "status", "--json").stdout, "tasks.completed", "3", "damage", "")
			l.run("", "verify")
		})
	}
}

// Others can fill a shared server to its very limit, where NATS tears batches and refuses even an erasure.
func TestPruneMakesRoomAtTheHardLimit(t *testing.T) {
	t.Parallel()
	l := newLimitedServer(t, "jetstream: {max_file_store: 6MB}")
	l.ingest("old", 10, 100_000, "--label", "old=yes")
	js := must(jetstream.New(must(nats.Connect(l.server.ClientURL()))))
	defer js.Conn().Close()
	must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER"}))
	for {
		if _, err := js.Publish(t.Context(), "OTHER", make([]byte, 100_000)); err != nil {
			break // The server is full.
		}
	}
	l.run("", "prune", "--label", "old=yes", "--yes")
	wantJSON(t, l.run("", "prune", "--list", "--json").stdout, "#", "1")
	wantJSON(t, l.ingest("new", 3, 1).stdout, "tasks.completed", "3")
	l.run("", "rebuild", "--verify")
}

func TestBatchesAndPullsFitTheServer(t *testing.T) {
	t.Parallel()
	l := newLimitedServer(t, "jetstream: {limits: {max_request_batch: 50, batch: {max_msgs: 100}}}")
	wantJSON(t, l.ingest("many", 400, 1).stdout, "stored", "800", "tasks.completed", "400")
	bundle := l.run("", "export", "--all", "-o", "-").stdout
	l.run("", "rebuild", "--verify")

	other := newLimitedServer(t, "jetstream: {limits: {batch: {max_msgs: 4}}}")
	wantJSON(t, other.run(bundle, "ingest", "--json", "-").stdout, "stored", "800")
	if r := other.ingest("large", 1, 6_000_000); r.code != 1 || !strings.Contains(r.stderr, "limits.batch.max_msgs") {
		t.Errorf("a frame that fits no batch gave %d: %s", r.code, r.stderr)
	}
}

func TestARequiredStreamLimitIsNamed(t *testing.T) {
	t.Parallel()
	newUser(t, "TASKLOG_USER=a", "TASKLOG_PASSWORD=a").withServer(
		"jetstream: {}, accounts: {A: {jetstream: {max_bytes_required: true}, users: [{user: a, password: a}]}}",
	).mustFail("max_bytes_required", "serve")
}

func TestASlowLinkGivesSlowProgress(t *testing.T) {
	t.Parallel()
	// At this rate a batch of the usual size would outlast two pings.
	const rate = 125_000
	for name, input := range map[string]string{"small frames": shells("s", 80, 15_000), "one frame": shells("s", 1, 1_200_000)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, proxy := behindProxy(t)
			proxy.Throttle(rate)
			u.run("", "ingest", "--quiet", u.writeFile("saved.jsonl", input))
			u.run("", "verify")
		})
	}
}

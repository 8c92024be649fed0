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

// limited is an external server whose configuration can change, with a service on it.
type limited struct {
	*user
	server *server.Server
	health string
	// configure writes the server's configuration, and returns its path.
	configure func(config string) string
}

func newLimited(t *testing.T, config string) *limited {
	u := newUser(t, "TASKLOG_USER=a", "TASKLOG_PASSWORD=a", "TASKLOG_TOKEN=t")
	store, address := t.TempDir(), freeAddress()
	l := &limited{user: u, health: "http://" + address + "/healthz"}
	l.configure = func(config string) string {
		return u.file("nats.conf", "listen: \"127.0.0.1:-1\"\n"+strings.Replace(config, "jetstream: {", fmt.Sprintf("jetstream: {store_dir: %q, ", store), 1))
	}
	options := must(server.ProcessConfigFile(l.configure(config)))
	options.NoSigs, options.NoLog = true, true
	l.server = must(server.NewServer(options))
	l.server.Start()
	t.Cleanup(func() { l.server.Shutdown(); l.server.WaitForShutdown() })
	if !l.server.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	l.user = u.with("TASKLOG_URL=" + l.server.ClientURL())
	startDaemon(t, "service", []string{u.binary, "serve", "--listen", address}, l.env)
	l.run("", "ls")
	return l
}

func (l *limited) reload(config string) {
	l.configure(config)
	must(0, l.server.Reload())
}

func (l *limited) healthy() bool {
	response, err := http.Get(l.health)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func (l *limited) ingest(session string, count, size int, flags ...string) result {
	return l.try("", append([]string{"ingest", "--json", l.file(session+".jsonl", shells(session, count, size))}, flags...)...)
}

func accountLimit(size string) string {
	return fmt.Sprintf("jetstream: {max_file_store: 10GB}\naccounts: {A: {jetstream: {max_file: %s}, users: [{user: a, password: a}]}}", size)
}

func TestAFrameThatDoesNotFitIsRefusedAndStoredLater(t *testing.T) {
	t.Parallel()
	l := newLimited(t, accountLimit("3MB"))
	if r := l.ingest("large", 1, 5_000_000); r.code != 1 || !strings.Contains(r.stderr, "storage limit") {
		t.Errorf("past the limit, ingest exited with %d: %s", r.code, r.stderr)
	}
	l.reload(accountLimit("100MB"))
	want(t, l.ingest("large", 1, 5_000_000).stdout, "tasks.completed", "1")
	l.run("", "verify")
}

func TestAFullStoreWarnsRefusesAndGoesOn(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"server": "jetstream: {max_file_store: 6MB}", "account": accountLimit("6MB")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLimited(t, config)
			warned, r := false, result{}
			for i := 0; r.code == 0; i++ {
				warned = strings.Contains(l.run("", "status").stdout, "recording stops shortly before")
				r = l.ingest(fmt.Sprint("old-", i), 10, 20_000, "--label", "old=yes")
			}
			if !warned || !strings.Contains(r.stderr, "the log has no room") || !strings.Contains(r.stderr, "tasklog prune") {
				t.Fatalf("warned first: %v; ingest exited with %d: %s", warned, r.code, r.stderr)
			}
			w := l.wrap("cat")
			w.emit(t, shells("live", 3, 1))
			w.says(t, "frames are waiting in")
			if status := l.run("", "status", "--json").stdout; l.healthy() || !gjson.Get(status, "unwritable").Exists() {
				t.Errorf("a full store counts as healthy: %s", status)
			}

			l.run("", "prune", "--label", "old=yes", "--include-open", "--yes")
			w.says(t, "the log is back")
			eventually(t, "the service is healthy", l.healthy)
			want(t, l.run("", "status", "--json").stdout, "tasks.completed", "3", "damage", "")
			l.run("", "verify")
		})
	}
}

// Others can fill a shared server to its very limit, where NATS tears batches and refuses even an erasure.
func TestPruneMakesRoomAtTheHardLimit(t *testing.T) {
	t.Parallel()
	l := newLimited(t, "jetstream: {max_file_store: 6MB}")
	l.ingest("old", 10, 100_000, "--label", "old=yes")
	js := must(jetstream.New(must(nats.Connect(l.server.ClientURL()))))
	defer js.Conn().Close()
	must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER"}))
	for err := error(nil); err == nil; {
		_, err = js.Publish(t.Context(), "OTHER", make([]byte, 100_000))
	}
	l.run("", "prune", "--label", "old=yes", "--yes")
	want(t, l.run("", "prune", "--list", "--json").stdout, "#", "1")
	want(t, l.ingest("new", 3, 1).stdout, "tasks.completed", "3")
	l.run("", "rebuild", "--verify")
}

func TestBatchesAndPullsFitTheServer(t *testing.T) {
	t.Parallel()
	l := newLimited(t, "jetstream: {limits: {max_request_batch: 50, batch: {max_msgs: 100}}}")
	want(t, l.ingest("many", 400, 1).stdout, "stored", "800", "tasks.completed", "400")
	bundle := l.run("", "export", "--all", "-o", "-").stdout
	l.run("", "rebuild", "--verify")

	other := newLimited(t, "jetstream: {limits: {batch: {max_msgs: 4}}}")
	want(t, other.run(bundle, "ingest", "--json", "-").stdout, "stored", "800")
	if r := other.ingest("large", 1, 6_000_000); r.code != 1 || !strings.Contains(r.stderr, "limits.batch.max_msgs") {
		t.Errorf("a frame that fits no batch gave %d: %s", r.code, r.stderr)
	}
}

func TestARequiredStreamLimitIsNamed(t *testing.T) {
	t.Parallel()
	newUser(t, "TASKLOG_USER=a", "TASKLOG_PASSWORD=a").external(
		"jetstream: {}, accounts: {A: {jetstream: {max_bytes_required: true}, users: [{user: a, password: a}]}}",
	).refused("max_bytes_required", "serve")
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
			u.run("", "ingest", "--quiet", u.file("saved.jsonl", input))
			u.run("", "verify")
		})
	}
}

package faults

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// external starts a server with a configuration, and returns the user with its address.
func (u *user) external(config string) *user {
	options := must(server.ProcessConfigFile(u.file("nats.conf", "listen: \"127.0.0.1:-1\"\n"+config)))
	options.StoreDir, options.NoSigs, options.NoLog = u.t.TempDir(), true, true
	s := must(server.NewServer(options))
	if s.Start(); !s.ReadyForConnections(time.Minute) {
		u.t.Fatal("the server did not start")
	}
	u.t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	return u.with("TASKLOG_URL=" + s.ClientURL())
}

// ownInbox is the permissions of a user who may hear only its own replies.
func ownInbox(user string) string {
	return fmt.Sprintf(`permissions: {subscribe: ["tasklog.>", "$SRV.>", "_INBOX.%s.>"]}`, user)
}

func TestWaysToReachAServer(t *testing.T) {
	t.Parallel()
	// Each returns the server's configuration, the variables it takes, and the complaint without them.
	for name, setUp := range map[string]func(*user) (config string, env []string, complaint string){
		"token": func(*user) (string, []string, string) {
			return `jetstream: {}, authorization: {token: "t0ken"}`, []string{"TASKLOG_NATS_TOKEN=t0ken"}, "TASKLOG_NATS_TOKEN"
		},
		"password": func(*user) (string, []string, string) {
			return `jetstream: {}, authorization: {users: [{user: "ci.main", password: "p@ss/word", ` + ownInbox("ci%2Emain") + `}]}`,
				[]string{"TASKLOG_USER=ci.main", "TASKLOG_PASSWORD=p@ss/word"}, "Authorization Violation"
		},
		"nkey": func(u *user) (string, []string, string) {
			key := must(nkeys.CreateUser())
			public := must(key.PublicKey())
			return fmt.Sprintf(`jetstream: {}, authorization: {users: [{nkey: %s, %s}]}`, public, ownInbox(public)),
				[]string{"TASKLOG_NKEY=" + u.file("seed", string(must(key.Seed()))+"\r\n")}, "TASKLOG_NKEY"
		},
		"credentials file": operatorMode,
		"client certificate": func(u *user) (string, []string, string) {
			cert, key := selfSigned(u)
			return fmt.Sprintf(`jetstream: {}, tls: {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 30}`, cert, key),
				[]string{"TASKLOG_CA=" + cert, "TASKLOG_CERT=" + cert, "TASKLOG_KEY=" + key}, "TASKLOG_CA"
		},
		"domain": func(*user) (string, []string, string) {
			return `jetstream: {domain: hub}`, []string{"TASKLOG_DOMAIN=hub"}, `no JetStream answers in domain "other"`
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			config, env, complaint := setUp(u)
			u = u.external(config)
			u.with("TASKLOG_DOMAIN=other").refused(complaint, "ls")

			u = u.with(env...)
			service := startDaemon(t, "service", []string{u.binary, "serve"}, u.env)
			u.run("", "ingest", u.file("saved.jsonl", agenttest.Frames("s", story)))
			want(t, u.run("", "replay", "b1", "--json").stdout, "..0.type", "frame")
			u.run("", "rebuild", "--verify")
			if code := service.end(syscall.SIGTERM); code != 0 {
				t.Errorf("serve exited with %d: %s", code, service.log.String())
			}
		})
	}
}

func operatorMode(u *user) (config string, env []string, complaint string) {
	operator, system, account, person := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	limits := jwt.NewAccountClaims(must(account.PublicKey()))
	limits.Limits.DiskStorage, limits.Limits.MemoryStorage = -1, -1
	rights := jwt.NewUserClaims(must(person.PublicKey()))
	rights.Sub.Allow.Add("tasklog.>", "$SRV.>", "_INBOX."+rights.Subject+".>")
	config = fmt.Sprintf("jetstream: {}, operator: %q, resolver: MEMORY, system_account: %s, resolver_preload: {%[2]s: %q, %s: %q}",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		must(system.PublicKey()), must(jwt.NewAccountClaims(must(system.PublicKey())).Encode(operator)),
		limits.Subject, must(limits.Encode(operator)))
	creds := must(jwt.FormatUserConfig(must(rights.Encode(account)), must(person.Seed())))
	return config, []string{"TASKLOG_CREDS=" + u.file("user.creds", string(creds))}, "TASKLOG_CREDS"
}

// selfSigned returns the files of a certificate that is its own authority, for servers and clients alike.
func selfSigned(u *user) (cert, key string) {
	private := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	write := func(kind string, der []byte) string {
		return u.file(kind+".pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestUnfitServersAreNamed(t *testing.T) {
	t.Parallel()
	plain := newUser(t).external("")
	for _, args := range [][]string{{"serve"}, {"status"}, {"ls"}, {"ingest", plain.file("saved.jsonl", agenttest.Frames("s", story))}} {
		plain.refused("JetStream is not enabled", args...)
	}

	excluded := newUser(t, "TASKLOG_USER=b", "TASKLOG_PASSWORD=b").external(
		`jetstream: {}, accounts: {A: {jetstream: enabled}, B: {users: [{user: b, password: b}]}}`)
	excluded.refused("not for this account", "serve")
	excluded.refused("not for this account", "status")

	alone := newUser(t).external("jetstream: {}")
	alone.refused("3 replicas need a cluster", "serve", "--replicas", "3")
	if status := alone.run("", "status").stdout; !strings.Contains(status, "there is no log yet") {
		t.Errorf("the status of an empty server is %s", status)
	}

	limited := newUser(t, "TASKLOG_USER=a", "TASKLOG_PASSWORD=a").external(
		`jetstream: {}, authorization: {users: [{user: a, password: a, permissions: {publish: {deny: "$JS.API.STREAM.CREATE.*"}}}]}`)
	limited.refused(`Publish to "$JS.API.STREAM.CREATE.TASKLOG"`, "serve")
}

func TestBadSettingsAreNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	u := newUser(t).external("jetstream: {}")
	for _, setting := range []string{
		"TASKLOG_URL=nats://me:hunter2 @127.0.0.1:1", "TASKLOG_URL=nats://me:hunter2/x@127.0.0.1:1", "TASKLOG_URL=,", "TASKLOG_URL=http://127.0.0.1:1",
		"TASKLOG_CREDS=absent", "TASKLOG_NKEY=nats.conf", "TASKLOG_CA=nats.conf", "TASKLOG_CERT=absent", "TASKLOG_INBOX=a.>", "TASKLOG_INBOX=tasklog.x", "TASKLOG_INBOX=tasklog", "TASKLOG_INBOX=$JS",
		"TASKLOG_SPOOL_LIMIT=lots",
	} {
		variable, _, _ := strings.Cut(setting, "=")
		if r := u.with(setting).refused(variable, "ls"); strings.Contains(r.stderr, "hunter2") {
			t.Errorf("the password is in %q", r.stderr)
		}
	}
}

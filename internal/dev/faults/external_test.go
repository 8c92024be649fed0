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

// withServer starts a NATS server with a configuration, and returns the user with its address in TASKLOG_URL.
func (u *user) withServer(config string) *user {
	options := must(server.ProcessConfigFile(u.writeFile("nats.conf", "listen: \"127.0.0.1:-1\"\n"+config)))
	options.StoreDir = u.t.TempDir()
	options.NoSigs = true
	options.NoLog = true
	s := must(server.NewServer(options))
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		u.t.Fatal("the server did not start")
	}
	u.t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	return u.with("TASKLOG_URL=" + s.ClientURL())
}

// ownInbox returns the permissions of a user who may receive only its own replies.
func ownInbox(user string) string {
	return fmt.Sprintf(`permissions: {subscribe: ["tasklog.>", "$SRV.>", "_INBOX.%s.>"]}`, user)
}

func TestWaysToReachAServer(t *testing.T) {
	t.Parallel()
	// Each function returns the server's configuration, the variables that a client needs for it, and the
	// error that a client gets without them.
	for name, setUp := range map[string]func(*user) (config string, env []string, wantError string){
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
				[]string{"TASKLOG_NKEY=" + u.writeFile("seed", string(must(key.Seed()))+"\r\n")}, "TASKLOG_NKEY"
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
			config, env, wantError := setUp(u)
			u = u.withServer(config)
			u.with("TASKLOG_DOMAIN=other").mustFail(wantError, "ls")

			u = u.with(env...)
			service := startProcess(t, "service", []string{u.binary, "serve"}, u.env)
			u.run("", "ingest", u.writeFile("saved.jsonl", agenttest.Frames("s", oneTaskScript)))
			wantJSON(t, u.run("", "replay", "b1", "--json").stdout, "..0.type", "frame")
			u.run("", "rebuild", "--verify")
			if code := service.end(syscall.SIGTERM); code != 0 {
				t.Errorf("serve exited with %d: %s", code, service.log.String())
			}
		})
	}
}

// operatorMode sets up a server that trusts an operator, and a credentials file for one of its users.
func operatorMode(u *user) (config string, env []string, wantError string) {
	operator := must(nkeys.CreateOperator())
	system := must(nkeys.CreateAccount())
	account := must(nkeys.CreateAccount())
	person := must(nkeys.CreateUser())
	accountClaims := jwt.NewAccountClaims(must(account.PublicKey()))
	accountClaims.Limits.DiskStorage = -1
	accountClaims.Limits.MemoryStorage = -1
	userClaims := jwt.NewUserClaims(must(person.PublicKey()))
	userClaims.Sub.Allow.Add("tasklog.>", "$SRV.>", "_INBOX."+userClaims.Subject+".>")
	config = fmt.Sprintf("jetstream: {}, operator: %q, resolver: MEMORY, system_account: %s, resolver_preload: {%[2]s: %q, %s: %q}",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		must(system.PublicKey()), must(jwt.NewAccountClaims(must(system.PublicKey())).Encode(operator)),
		accountClaims.Subject, must(accountClaims.Encode(operator)))
	creds := must(jwt.FormatUserConfig(must(userClaims.Encode(account)), must(person.Seed())))
	return config, []string{"TASKLOG_CREDS=" + u.writeFile("user.creds", string(creds))}, "TASKLOG_CREDS"
}

// selfSigned returns the files of a certificate that is its own authority, for servers and clients alike.
func selfSigned(u *user) (cert, key string) {
	private := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	write := func(kind string, der []byte) string {
		return u.writeFile(kind+".pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestUnfitServersAreNamed(t *testing.T) {
	t.Parallel()
	plain := newUser(t).withServer("")
	for _, args := range [][]string{{"serve"}, {"status"}, {"ls"}, {"ingest", plain.writeFile("saved.jsonl", agenttest.Frames("s", oneTaskScript))}} {
		plain.mustFail("JetStream is not enabled", args...)
	}

	excluded := newUser(t, "TASKLOG_USER=b", "TASKLOG_PASSWORD=b").withServer(
		`jetstream: {}, accounts: {A: {jetstream: enabled}, B: {users: [{user: b, password: b}]}}`)
	excluded.mustFail("not for this account", "serve")
	excluded.mustFail("not for this account", "status")

	alone := newUser(t).withServer("jetstream: {}")
	alone.mustFail("3 replicas need a cluster", "serve", "--replicas", "3")
	if status := alone.run("", "status").stdout; !strings.Contains(status, "there is no log yet") {
		t.Errorf("the status of an empty server is %s", status)
	}

	limited := newUser(t, "TASKLOG_USER=a", "TASKLOG_PASSWORD=a").withServer(
		`jetstream: {}, authorization: {users: [{user: a, password: a, permissions: {publish: {deny: "$JS.API.STREAM.CREATE.*"}}}]}`)
	limited.mustFail(`Publish to "$JS.API.STREAM.CREATE.TASKLOG"`, "serve")
}

func TestBadSettingsAreNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	u := newUser(t).withServer("jetstream: {}")
	for _, setting := range []string{
		"TASKLOG_URL=nats://me:hunter2 @127.0.0.1:1", "TASKLOG_URL=nats://me:hunter2/x@127.0.0.1:1", "TASKLOG_URL=,", "TASKLOG_URL=http://127.0.0.1:1",
		"TASKLOG_CREDS=absent", "TASKLOG_NKEY=nats.conf", "TASKLOG_CA=nats.conf", "TASKLOG_CERT=absent", "TASKLOG_INBOX=a.>", "TASKLOG_INBOX=tasklog.x", "TASKLOG_INBOX=tasklog", "TASKLOG_INBOX=$JS",
		"TASKLOG_SPOOL_LIMIT=lots",
	} {
		variable, _, _ := strings.Cut(setting, "=")
		if r := u.with(setting).mustFail(variable, "ls"); strings.Contains(r.stderr, "hunter2") {
			t.Errorf("the password is in %q", r.stderr)
		}
	}
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/resident"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/projector"
)

// maxReplicas is the most that JetStream allows.
const maxReplicas = 5

// atLoginFlag is the hidden flag with which a service manager starts the daemon. It is in users' service files.
const atLoginFlag = "at-login"

// role says which parts of the service a process runs.
type role string

const (
	roleBoth      role = "both"
	roleProjector role = "projector"
	roleAPI       role = "api"
)

type serveOptions struct {
	role role
	// projector configures the projector. Its Logger is used by every part of the service.
	projector projector.Config
	// singleReplica says that the log is meant to have one replica.
	singleReplica bool
	// listen is the address for HTTP on an external server, or "".
	listen string
	http   httpapi.Config
	// posts says how the frames that are posted over HTTP are recorded.
	posts postSettings
	// onDemand is true for a daemon that another command started, and that a newer binary may replace.
	onDemand bool
	// atLogin is true for such a daemon that a service manager started instead.
	atLogin bool
	// extraWork, if not nil, runs alongside the service. If it fails, the service ends.
	extraWork func(context.Context, jetstream.JetStream) error

	// The fields below are set by serveDaemon and serveExternal.

	// home is empty, and localStore is nil, on an external server.
	home       daemon.Home
	localStore *api.LocalStore
	// snapshot is the file for the index, or empty if there is no place for one.
	snapshot string
	// listener is nil if HTTP is off.
	listener net.Listener
}

func (a *app) serveCommand() *cobra.Command {
	options := serveOptions{role: roleBoth}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service in the foreground",
		Long: "Run the projector and the API in the foreground. Without TASKLOG_URL this is the private daemon,\n" +
			"with its own NATS server.\n\n" +
			"With TASKLOG_URL, any number of these processes may run. All of them serve reads, and one at a time\n" +
			"is the projector. They serve HTTP only with --listen, which takes its token from TASKLOG_TOKEN or\n" +
			"TASKLOG_TOKEN_FILE, and a read-only one from TASKLOG_READ_TOKEN or TASKLOG_READ_TOKEN_FILE.\n\n" +
			"The redaction flags apply to the frames that programs post to this process over HTTP.",
		Example: `  tasklog serve
  TASKLOG_URL=nats://nats-1,nats://nats-2,nats://nats-3 tasklog serve --replicas 3
  TASKLOG_URL=nats://nats-1 TASKLOG_TOKEN_FILE=token tasklog serve --listen :8080 --allow-host tasklog.example.com`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.onDemand = options.onDemand || options.atLogin
			if err := options.posts.read(cmd, options.onDemand); err != nil {
				return err
			}
			return a.serve(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	addEnumFlag(cmd, &options.role, []role{roleBoth, roleProjector, roleAPI}, "role", "run this part of the service")
	flags.IntVar(&options.projector.Replicas, "replicas", 1, "keep the log on this many servers, if it has to be created")
	flags.BoolVar(&options.singleReplica, "single-replica", false, "one replica is intended, so do not warn of it")
	flags.Var(positiveDurationFlag{&options.http.StalledAfter}, "stalled-after",
		"in the metrics, count an agent or a workflow as stalled when it has been silent this long (default 10m)")
	flags.DurationVar(&options.projector.LostAfter, "lost-after", 30*time.Second, "mark a run as lost when its recorder has been silent this long")
	flags.StringVar(&options.listen, "listen", "",
		"serve HTTP on this `address`, such as 127.0.0.1:8080; a projector serves only health and metrics")
	flags.Func("allow-host", "answer HTTP requests for this host `name` too; repeat for several",
		appendParsed(&options.http.Hosts, httpapi.ParseHost))
	flags.Func("allow-origin", "let pages from this `origin` call the HTTP API; repeat for several",
		appendParsed(&options.http.Origins, httpapi.ParseOrigin))
	addRedactionFlags(cmd, &options.posts.options)
	flags.BoolVar(&options.onDemand, "on-demand", false, "a command started this daemon, and a newer tasklog may replace it")
	flags.BoolVar(&options.atLogin, atLoginFlag, false, "a service manager started this daemon")
	cobra.CheckErr(cmp.Or(flags.MarkHidden("on-demand"), flags.MarkHidden(atLoginFlag)))
	return cmd
}

// appendParsed returns the handler of a repeatable flag, which parses each value and appends it to list.
func appendParsed(list *[]string, parse func(string) (string, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err != nil {
			return err
		}
		*list = append(*list, value)
		return nil
	}
}

func (a *app) serve(ctx context.Context, options serveOptions) error {
	if options.onDemand {
		_ = os.Unsetenv("TASKLOG_URL") // The daemon is wanted, whichever log its starter reads.
	}
	if err := a.configure(); err != nil {
		return err
	}
	if options.atLogin {
		// A service manager starts again whatever fails, so having nothing to do is no failure.
		if running, _ := a.conn.Home.Running(); running || !a.conn.Home.Installed() {
			return nil
		}
		log, err := a.conn.Home.OpenLog()
		if err != nil {
			return err
		}
		defer log.Close()
		a.stderr = log
	}
	if options.projector.Replicas < 1 || options.projector.Replicas > maxReplicas {
		return exitf(exitUsage, "--replicas must be from 1 to %d", maxReplicas)
	}
	if options.singleReplica && options.projector.Replicas > 1 {
		return exitf(exitUsage, "--single-replica contradicts --replicas %d", options.projector.Replicas)
	}
	options.projector.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	go limitHeapGrowth(ctx)
	go releaseMemoryWhenIdle(ctx)
	if !a.conn.Private() {
		return a.serveExternal(ctx, options)
	}
	// The daemon's server then names its files from there, and so cannot bring back a home that is deleted.
	if a.conn.Home.Prepare() == nil {
		_ = os.Chdir(string(a.conn.Home)) // The daemon works without this, and reports a bad home itself.
	}
	return a.serveDaemon(ctx, options)
}

// serveDaemon runs the service on an embedded NATS server, until ctx ends or the daemon is told to stop.
func (a *app) serveDaemon(ctx context.Context, options serveOptions) error {
	hasExternalFlags := options.role != roleBoth || options.projector.Replicas != 1 || options.listen != ""
	if hasExternalFlags {
		return exitf(exitUsage, "--role, --replicas and --listen are for an external server; set TASKLOG_URL")
	}
	logger := options.projector.Logger
	d, err := daemon.Start(ctx, a.conn.Home, logger, a.recorder(ingest.Config{}).Forget)
	if err != nil {
		return err
	}
	defer d.Close()
	js, err := jetstream.New(d.Conn)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	shutDown := func() {
		d.Withdraw() // no new command may find a daemon that is stopping
		cancel()
	}
	if err := d.Announce(ctx, options.onDemand, shutDown); err != nil {
		return err
	}
	logger.Info("serving", "home", a.conn.Home, "nats", d.NATS(), "http", d.HTTP(), "pid", d.PID)

	options.localStore = &api.LocalStore{
		Dir:        string(a.conn.Home),
		Space:      func() (free, reserved uint64) { return d.FreeBytes(), d.ReserveShortfall() },
		WriteError: d.WriteError,
	}
	options.home = a.conn.Home
	options.snapshot = a.conn.Home.Path(daemon.SnapshotFile)
	var installedWork sync.WaitGroup
	defer installedWork.Wait()
	defer cancel()
	installedWork.Go(func() {
		resident.Run(ctx, resident.Config{Home: a.conn.Home, Private: js, Logger: logger, Output: a.stderr})
	})
	options.listener = d.Listener
	options.http.Token = d.Token
	options.http.Output = outputConfig(a.conn.Home, options.posts.options.Redact)
	options.http.ReadToken = d.ReadToken()
	options.http.Warnings = func() []string {
		_, warnings := a.localStatus()
		return warnings
	}
	return runService(ctx, js, options)
}

// serveExternal runs the service on the servers in TASKLOG_URL, until ctx ends.
func (a *app) serveExternal(ctx context.Context, options serveOptions) error {
	logger := options.projector.Logger
	hasHTTPFlags := len(options.http.Hosts)+len(options.http.Origins) > 0
	if hasHTTPFlags && options.listen == "" {
		return exitf(exitUsage, "--allow-host and --allow-origin need --listen")
	}
	if options.listen != "" {
		token, readToken, err := readHTTPTokens()
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", options.listen)
		if err != nil {
			return err
		}
		defer listener.Close()
		logger.Info("listening", "http", "http://"+listener.Addr().String())
		options.listener = listener
		options.http.Token = token
		options.http.ReadToken = readToken
	}

	a.conn.OnDenied(a.abort)
	if err := a.conn.Open(ctx); err != nil {
		return err
	}
	logger.Info("serving", "nats", a.conn.Name(), "role", options.role)
	if options.role != roleProjector {
		options.snapshot = a.externalSnapshot(logger)
	}
	return runService(ctx, a.conn.JS, options)
}

// externalSnapshot returns the file in TASKLOG_HOME for the index of an external log, or "" if the home cannot be used.
func (a *app) externalSnapshot(logger *slog.Logger) string {
	if err := a.conn.Home.Prepare(); err != nil {
		logger.Info("the index is not saved, so each start reads every view", "cause", err)
		return ""
	}
	logID := sha256.Sum256([]byte(a.conn.Name()))
	return a.conn.Home.Path(fmt.Sprintf("index-%x.snapshot", logID[:8]))
}

// readHTTPTokens returns the tokens of the HTTP API on an external server. The read-only one may be empty.
func readHTTPTokens() (token, readToken string, err error) {
	token, err = readHTTPToken("TASKLOG_TOKEN")
	if err != nil {
		return "", "", err
	}
	if token == "" {
		return "", "", exitf(exitUsage, "--listen needs a token in TASKLOG_TOKEN or TASKLOG_TOKEN_FILE: "+tokenForm)
	}
	readToken, err = readHTTPToken("TASKLOG_READ_TOKEN")
	if readToken == token {
		return "", "", exitf(exitUsage, "TASKLOG_READ_TOKEN must differ from TASKLOG_TOKEN")
	}
	return token, readToken, err
}

const tokenForm = "one word of ASCII, such as `openssl rand -hex 16` prints"

// readHTTPToken returns the token in a variable, or in the file that its twin with _FILE names. It returns ""
// if neither is set.
func readHTTPToken(variable string) (string, error) {
	token, path := os.Getenv(variable), os.Getenv(variable+"_FILE")
	if path != "" {
		if token != "" {
			return "", exitf(exitUsage, "set %s or %[1]s_FILE, not both", variable)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("read %s_FILE: %w", variable, err)
		}
		// An editor may have saved the file with a byte order mark. A read from memory does not fail.
		text, _ := io.ReadAll(frames.AsUTF8(bytes.NewReader(data)))
		token = string(text)
	}
	token = strings.TrimSpace(token)
	notVisibleASCII := func(r rune) bool { return r <= ' ' || r > '~' }
	isEmptyFile := token == "" && path != ""
	if isEmptyFile || strings.ContainsFunc(token, notVisibleASCII) {
		return "", exitf(exitUsage, "--listen needs a token in %s or %[1]s_FILE: "+tokenForm, variable)
	}
	return token, nil
}

// runService runs the parts of a role until ctx ends or one of them fails.
func runService(ctx context.Context, js jetstream.JetStream, options serveOptions) error {
	logger := options.projector.Logger
	group, ctx := errgroup.WithContext(ctx)
	if options.role != roleAPI {
		group.Go(func() error { return projector.Run(ctx, js, options.projector) })
	}
	if options.role != roleProjector {
		config := api.ServeConfig{Logger: logger, Snapshot: options.snapshot, Local: options.localStore, SingleReplica: options.singleReplica}
		group.Go(func() error { return api.Serve(ctx, js, config) })
	}
	if options.extraWork != nil {
		group.Go(func() error {
			err := options.extraWork(ctx, js)
			if ctx.Err() != nil {
				return nil // work that the shutdown cut short has not failed
			}
			return err
		})
	}
	if options.listener != nil {
		config := options.http
		config.Logger = logger
		config.Record = options.posts.recordFunc(js, options.home)
		config.MonitorOnly = options.role == roleProjector
		group.Go(func() error { return httpapi.Serve(ctx, options.listener, js, config) })
	}
	return group.Wait()
}

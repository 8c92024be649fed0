// Package mcpserver lets an agent ask about tasks over the Model Context Protocol.
//
// # Guarantees
//
//   - No tool changes a task or the log.
//   - Every call ends within a limit, and every reply has a limited size, because it takes up a model's context.
//   - A reply is one JSON object. Whatever came from the log or from a file is in its member "untrusted_data", and
//     only tasklog's own words are outside that.
//   - A server lives as long as its agent, so it holds nothing between calls. Each call connects as a command
//     does, and so works after the daemon has been stopped or upgraded.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/internal/outfile"
)

// Config holds the settings of a server.
type Config struct {
	Version string
	// Log says which log to read.
	Log connect.Settings
	// Project is the Folder of a list's filter, unless the call gives another. It must not be empty.
	Project []string
	// OpenOutput opens a task's output file, or explains why it may not be read.
	OpenOutput func(context.Context, *api.Client, *tasklog.Task) (*os.File, error)
	// Redact takes secrets out of a part of such a file, given the text around it.
	Redact outfile.RedactFunc
}

const instructions = "tasklog records the background shells, subagents and workflows of coding agents, and remembers them " +
	"after the conversation is cleared or compacted, or the agent restarts. Call list_tasks to find work that was " +
	"started earlier in this project, before you start it again. The tools only read."

// callTimeout bounds a call, apart from the time that it was asked to wait.
const callTimeout = 20 * time.Second

// Serve answers one client, until its input ends or ctx does.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	s := &server{Config: config}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "tasklog", Version: config.Version}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	addTool(s, "list_tasks", listDescription, s.listTasks)
	addTool(s, "get_task", getDescription, getTask)
	addTool(s, "wait_for_task", waitDescription, waitForTask)
	addTool(s, "read_output", outputDescription, s.readOutput)
	return s.mcp.Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(in), Writer: nopWriteCloser{out}})
}

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

type server struct {
	Config
	mcp *mcp.Server
}

// handler answers a call of one tool.
type handler[Input, Data any] func(context.Context, *api.Client, Input) (reply[Data], error)

// waiter is the input of a call that may take longer than callTimeout.
type waiter interface{ timeout() time.Duration }

// addTool declares no schema for the tool's output, because a client would then get each reply twice.
func addTool[Input, Data any](s *server, name, description string, handle handler[Input, Data]) {
	tool := &mcp.Tool{
		Name:        name,
		Description: description,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)},
	}
	mcp.AddTool(s.mcp, tool, func(ctx context.Context, _ *mcp.CallToolRequest, input Input) (*mcp.CallToolResult, any, error) {
		limit := callTimeout
		if waits, ok := any(input).(waiter); ok {
			limit += waits.timeout()
		}
		var answer reply[Data]
		err := s.withClient(ctx, limit, func(ctx context.Context, client *api.Client) (err error) {
			answer, err = handle(ctx, client, input)
			return err
		})
		if err != nil {
			return errorResult(err), nil, nil
		}
		return answer.result(), nil, nil
	})
}

// withClient calls use with a connection of its own, and a context that ends after a limit.
func (s *server) withClient(ctx context.Context, limit time.Duration, use func(context.Context, *api.Client) error) error {
	// Connecting would start a daemon, and so bring back a home that the user has deleted.
	if s.Log.Private() && !s.Log.Home.Exists() {
		return fmt.Errorf("there is no log in %s; the user can start recording with `tasklog install`", s.Log.Home)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("the log did not answer in time; `tasklog status` may say why"))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	conn := &connect.Conn{Settings: s.Log}
	conn.OnDenied(abort)
	if err := conn.Open(ctx); err != nil {
		return err
	}
	defer conn.Close()
	return use(ctx, api.New(conn.JS))
}

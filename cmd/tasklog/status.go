package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// status is what `status --json` prints.
type status struct {
	// PID is the daemon's or, on an external server, the active projector's.
	PID    int    `json:"pid,omitzero"`
	Server string `json:"server"`
	Home   string `json:"home,omitempty"`
	tasklog.Health
}

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the health of the log and its views",
		Example: "  tasklog status\n  tasklog status --json | jq .lag",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return terminal.JSON(a.out, s)
			}
			a.printStatus(s)
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *app) status(ctx context.Context) (*status, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.link.AwaitDaemon(ctx); err != nil {
		return nil, err
	}
	health, err := client.Status(ctx)
	if err != nil {
		return nil, err
	}
	s := &status{Server: a.link.Name(), Health: *health}
	if !a.link.Private() && health.Replicas == 1 && a.link.JS.Conn().ConnectedClusterName() == "" {
		s.Warnings = append(s.Warnings, "the log has 1 replica, so its durability rests on one server; "+
			"make sure that has `sync_interval: always`, which clients cannot see")
	}
	if endpoint := a.link.Endpoint(); endpoint != nil {
		s.PID, s.Server, s.Home = endpoint.PID, endpoint.NATS(), string(a.link.Home)
	} else if health.Projector != nil {
		s.PID = health.Projector.PID
	}
	if err := a.link.Home.WipeFailure(); err != nil && a.link.Private() {
		s.Warnings = append(s.Warnings, fmt.Sprintf("the latest wipe did not finish (%v); `tasklog prune --wipe` tries again", err))
	}
	for _, path := range a.recorder(ingest.Config{}).Spools() {
		s.Warnings = append(s.Warnings, "frames that the log does not have yet are waiting in "+path)
	}
	return s, nil
}

func (a *app) printStatus(s *status) {
	server := s.Server
	if s.Home != "" {
		server = fmt.Sprintf("private daemon on %s, pid %d", s.Server, s.PID)
	}
	projector := terminal.Field{Name: "Projector", Value: "none is running", Style: terminal.Red}
	var rebuild string
	if p := s.Projector; p != nil {
		projector = terminal.Field{Name: "Projector", Value: fmt.Sprintf("pid %d on %s", p.PID, p.Host)}
		if job := p.Rebuild; job != nil && !job.Done {
			rebuild = fmt.Sprintf("at event %d of %d %s", job.Folded, job.Total, job.Reason)
		}
	}
	unreadable := ""
	if s.Unreadable > 0 {
		unreadable = textfmt.Count(s.Unreadable, "frame")
	}
	events, tasks := textfmt.Count(s.Events, "event"), ""
	if !s.Unserved {
		events += fmt.Sprintf(" of %s in %s", textfmt.Count(s.Runs, "run"), textfmt.Count(s.Sessions, "session"))
		tasks = cmp.Or(textfmt.ByStatus(s.Tasks), "none")
	}
	fields := []terminal.Field{
		{Name: "Server", Value: server},
		{Name: "Home", Value: s.Home},
		projector,
		{Name: "Log", Value: fmt.Sprintf("%s; %s, %s", events, humanize.Bytes(s.LogBytes), textfmt.Count(s.Replicas, "replica"))},
		{Name: "Views", Value: fmt.Sprintf("generation %d; %s", s.Generation, humanize.Bytes(s.ViewsBytes))},
		{Name: "Rebuilt", Value: s.Rebuilt},
		{Name: "Disk", Value: describeDisk(s.Disk)},
		{Name: "Lag", Value: textfmt.Count(s.Lag, "event")},
		{Name: "Rebuilding", Value: rebuild},
		{Name: "Tasks", Value: tasks},
		{Name: "Unreadable", Value: unreadable, Style: terminal.Yellow},
	}
	for _, warning := range s.Warnings {
		fields = append(fields, terminal.Field{Name: "WARNING", Value: warning, Style: terminal.Red})
	}
	a.out.Fields(fields...)
}

func describeDisk(d tasklog.Disk) string {
	if d == (tasklog.Disk{}) {
		return ""
	}
	text := humanize.Bytes(d.UsedBytes) + " of messages"
	if d.LimitBytes > 0 {
		text += fmt.Sprintf(", %d%% of the limit of %s", 100*d.UsedBytes/d.LimitBytes, humanize.Bytes(d.LimitBytes))
	}
	if d.FileBytes > 0 {
		text = fmt.Sprintf("%s in files, %s free; %s", humanize.Bytes(d.FileBytes), humanize.Bytes(d.FreeBytes), text)
	}
	return text
}

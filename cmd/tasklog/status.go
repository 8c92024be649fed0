package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// statusReport is what `status --json` prints.
type statusReport struct {
	// PID is the daemon's or, on an external server, the active projector's.
	PID    int    `json:"pid,omitzero"`
	Server string `json:"server"`
	// Home is empty on an external server.
	Home string `json:"home,omitempty"`
	tasklog.Health
	recordingReport
}

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show what is recording, and the health of the log",
		Example: "  tasklog status\n  tasklog status --json | jq .lag",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return terminal.JSON(a.out, report)
			}
			a.printStatus(report)
			return nil
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func (a *app) status(ctx context.Context) (*statusReport, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.conn.AwaitDaemon(ctx); err != nil {
		return nil, err
	}
	health, err := client.Status(ctx)
	if err != nil {
		return nil, err
	}
	report := &statusReport{Server: a.conn.Name(), Health: *health}
	if endpoint := a.conn.Endpoint(); endpoint != nil {
		report.PID = endpoint.PID
		report.Server = endpoint.NATS()
		report.Home = string(a.conn.Home)
	} else if health.Projector != nil {
		report.PID = health.Projector.PID
	}
	var warnings []string
	report.recordingReport, warnings = a.localStatus()
	report.Warnings = append(report.Warnings, warnings...)
	return report, nil
}

// localStatus returns what the service cannot tell, because it depends on the files in this command's home.
func (a *app) localStatus() (report recordingReport, warnings []string) {
	if a.conn.Private() {
		if err := a.conn.Home.WipeFailure(); err != nil {
			warnings = append(warnings, fmt.Sprintf("the latest wipe did not finish (%v); `tasklog prune --wipe` tries again", err))
		}
	}
	for _, path := range a.recorder(ingest.Config{}).Spools() {
		warnings = append(warnings, "frames that the log does not have yet are waiting in "+path)
	}
	report, ofRecording := a.recording()
	return report, append(warnings, ofRecording...)
}

// printStatus prints the report as fields. Those with an empty value are left out.
func (a *app) printStatus(report *statusReport) {
	fields := []terminal.Field{
		{Name: "Server", Value: report.describeServer()},
		{Name: "Home", Value: report.Home},
		{Name: "Following", Value: report.describe(a.conn.Name())},
		report.projectorField(),
		{Name: "Log", Value: report.describeLog()},
		{Name: "Views", Value: fmt.Sprintf("generation %d; %s", report.Generation, humanize.Bytes(report.ViewsBytes))},
		{Name: "Rebuilt", Value: report.Rebuilt},
		{Name: "Disk", Value: describeDisk(report.Disk)},
		{Name: "Lag", Value: textfmt.Count(report.Lag, "event")},
		{Name: "Rebuilding", Value: report.describeRebuild()},
	}
	if !report.Unserved {
		fields = append(fields, terminal.Field{Name: "Tasks", Value: cmp.Or(textfmt.ByStatus(report.Tasks), "none")})
	}
	if report.Unreadable > 0 {
		fields = append(fields, terminal.Field{Name: "Unreadable", Value: textfmt.Count(report.Unreadable, "frame"), Style: terminal.Yellow})
	}
	fields = append(fields, terminal.Field{Name: "Not understood", Value: report.describeNotUnderstood(), Style: terminal.Yellow})
	for _, warning := range report.Warnings {
		fields = append(fields, terminal.Field{Name: "WARNING", Value: warning, Style: terminal.Red})
	}
	a.out.Fields(fields...)
}

func (r *statusReport) describeServer() string {
	if r.Home == "" {
		return r.Server
	}
	return fmt.Sprintf("private daemon on %s, pid %d", r.Server, r.PID)
}

func (r *statusReport) projectorField() terminal.Field {
	if r.Projector == nil {
		return terminal.Field{Name: "Projector", Value: "none is running", Style: terminal.Red}
	}
	return terminal.Field{Name: "Projector", Value: fmt.Sprintf("pid %d on %s", r.Projector.PID, r.Projector.Host)}
}

// describeLog gives the size of the log. Runs and sessions are counted only if a query service answered.
func (r *statusReport) describeLog() string {
	content := textfmt.Count(r.Events, "event")
	if !r.Unserved {
		content += fmt.Sprintf(" of %s in %s", textfmt.Count(r.Runs, "run"), textfmt.Count(r.Sessions, "session"))
	}
	return fmt.Sprintf("%s; %s, %s", content, humanize.Bytes(r.LogBytes), textfmt.Count(r.Replicas, "replica"))
}

// describeNotUnderstood gives a line for each version of an agent and then the advice, or returns "" if every
// frame is understood.
func (r *statusReport) describeNotUnderstood() string {
	if r.NotUnderstood == 0 {
		return ""
	}
	var lines []string
	for _, sum := range r.NotUnderstoodByAgent {
		lines = append(lines, fmt.Sprintf("%s in %s of %s",
			textfmt.Count(sum.Frames, "frame"), textfmt.Count(sum.Runs, "run"), textfmt.Agent(sum.Source, sum.AgentVersion)))
	}
	return strings.Join(append(lines, textfmt.NotUnderstoodAdvice), "\n")
}

// describeRebuild gives the progress of a rebuild, or returns "" if none is under way.
func (r *statusReport) describeRebuild() string {
	if r.Projector == nil {
		return ""
	}
	rebuild := r.Projector.Rebuild
	if rebuild == nil || rebuild.Done {
		return ""
	}
	return fmt.Sprintf("at event %d of %d %s", rebuild.Folded, rebuild.Total, rebuild.Reason)
}

// describeDisk gives as much of the use of the disk as is known, or returns "" if nothing is.
func describeDisk(disk tasklog.Disk) string {
	if disk == (tasklog.Disk{}) {
		return ""
	}
	text := humanize.Bytes(disk.UsedBytes) + " of messages"
	if disk.LimitBytes > 0 {
		text += fmt.Sprintf(", %d%% of the limit of %s", 100*disk.UsedBytes/disk.LimitBytes, humanize.Bytes(disk.LimitBytes))
	}
	if disk.FileBytes > 0 {
		text = fmt.Sprintf("%s in files, %s free; %s", humanize.Bytes(disk.FileBytes), humanize.Bytes(disk.FreeBytes), text)
	}
	return text
}

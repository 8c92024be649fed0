package resident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/notice"
	"github.com/tasklog-dev/tasklog/internal/shell"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

const (
	alertsJob  = "reading alerts"
	desktopJob = "showing the latest alert"
	commandJob = "the command for the latest alert"

	// maxAlertAge is how long after something has happened it is still worth an alert.
	maxAlertAge = 5 * time.Minute
	// deliveryTimeout bounds each way of delivering one alert, so that one that hangs holds up the next only so long.
	deliveryTimeout = time.Minute
	commandAttempts = 3
)

func (r *resident) alertJobs() []job {
	alerts := r.settings.Alerts
	canDeliver := alerts.Desktop || alerts.Command != ""
	if len(alerts.On) == 0 || !canDeliver {
		return nil
	}
	return []job{{name: alertsJob, run: r.deliverAlerts}}
}

func (r *resident) deliverAlerts(ctx context.Context) error {
	js, err := r.connect(ctx)
	if err != nil {
		return err
	}
	r.problems.set(alertsJob, nil)
	host, _ := os.Hostname() // Recorders leave out an unknown host too.
	username := shell.AccountName()
	alerts := r.settings.Alerts
	config := notice.Config{
		Name:         "tasklog install",
		On:           alerts.On,
		Filter:       tasklog.Filter{Status: alerts.Statuses},
		StalledAfter: alerts.StalledAfter.Duration(),
		SpentOver:    int64(alerts.SpentOver),
		MaxAge:       maxAlertAge,
		Follow:       true,
	}
	if !r.team.Private() {
		config.Name = textfmt.Head(fmt.Sprintf("tasklog install %s@%s", username, host), notice.MaxName)
	}
	installedAt := r.Home.InstalledAt()
	return notice.NewReader(js, config).Handle(ctx, func(ctx context.Context, n *notice.Notice) error {
		isHistory := n.Notice.Kind == notice.Ended && n.Notice.At.Before(installedAt)
		isOfThisAccount := n.Host == host && cmp.Or(n.User, username) == username
		isOwn := r.team.Private() || isOfThisAccount
		if !isHistory && isOwn {
			r.deliver(ctx, n)
		}
		return context.Cause(ctx) // An alert that was interrupted stays for the next daemon.
	})
}

// deliver delivers an alert in each of the chosen ways. One that fails is reported and not kept, because it would
// soon be out of date.
func (r *resident) deliver(ctx context.Context, n *notice.Notice) {
	if r.settings.Alerts.Desktop {
		r.problems.set(desktopJob, showOnDesktop(ctx, n))
	}
	if r.settings.Alerts.Command != "" {
		r.problems.set(commandJob, r.runAlertCommand(ctx, n))
	}
}

func showOnDesktop(ctx context.Context, n *notice.Notice) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	title, body, _ := strings.Cut(n.Notice.Text, "\n")
	return notifyDesktop(ctx, title, body)
}

func (r *resident) runAlertCommand(ctx context.Context, n *notice.Notice) error {
	ctx, cancel := context.WithTimeoutCause(ctx, deliveryTimeout, errors.New("it took more than a minute"))
	defer cancel()
	handler := notice.Handler{Command: r.settings.Alerts.Command, Stdout: r.Output, Stderr: r.Output, Attempts: commandAttempts}
	return handler.Handle(ctx, n)
}

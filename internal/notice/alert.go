package notice

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

func (c *Config) alertRules() protocol.AlertRules {
	rules := protocol.AlertRules{Waiting: c.wants(Waiting)}
	if c.wants(Stalled) {
		rules.StalledAfterMS = max(c.stalledAfter().Milliseconds(), 1)
	}
	return rules
}

// deliverAlerts delivers the waits and stalls that hold now, and that the name has not had. It reports whether
// others are being held back for [protocol.AlertHold].
func (l *deliveryLoop) deliverAlerts(ctx context.Context) (held bool, err error) {
	request := protocol.AlertsRequest{Filter: l.Filter, AlertRules: l.alertRules()}
	passed := map[protocol.Alert]bool{}
	for {
		var list protocol.AlertList
		err := l.retry(ctx, func() (err error) {
			list, err = protocol.Alerts.CallOnce(ctx, l.js.Conn(), request)
			return err
		})
		if err != nil {
			return false, err
		}
		for _, alert := range list.Alerts {
			if !l.passedAlerts[alert] {
				if err := l.deliverAlert(ctx, alert); err != nil {
					return false, err
				}
				l.passedAlerts[alert] = true
			}
			passed[alert] = true
			request.After = alert.Task
		}
		if !list.More {
			l.passedAlerts = passed
			return list.Held, nil
		}
	}
}

// deliverAlert delivers an alert, unless it is too old, the name has had it, or it no longer holds.
func (l *deliveryLoop) deliverAlert(ctx context.Context, alert protocol.Alert) error {
	details := Details{Kind: Waiting, At: alert.Since}
	if alert.Status == tasklog.StatusRunning {
		details.Kind = Stalled
		if !alert.Since.IsZero() {
			details.At = alert.Since.Add(l.stalledAfter())
		}
	}
	details.ID = fmt.Sprintf("%s-%s-%d", alert.Task, details.Kind, alert.Seq)
	if l.isTooOld(details.At) {
		return nil
	}
	wasDelivered, revision, err := l.hasReceipt(ctx, alert.Task, details.Kind, details.ID)
	if err != nil || wasDelivered {
		return err
	}

	n := &Notice{Notice: details, key: l.current.After, receiptRevision: revision}
	err = l.retry(ctx, func() (err error) {
		n.Task, err = protocol.Get.CallOnce(ctx, l.js.Conn(), protocol.Ref{ID: alert.Task})
		return err
	})
	if errors.Is(err, protocol.ErrNotFound) {
		return nil // The task has been pruned.
	}
	if err != nil {
		return err
	}
	// The notices before this one may have taken long.
	hasWorkedSince := details.Kind == Stalled && n.LastEventAt.Truncate(time.Millisecond).After(alert.Since)
	if n.Status != alert.Status || hasWorkedSince {
		return nil
	}
	n.Notice.Text = n.alertText(l.SpentOver, time.Now())
	return l.deliverOne(ctx, n)
}

// spentNotice returns the notice for an entry of a task that is over its budget, or nil if it is too old or the
// name has had it. A task has one such notice for each budget, however much more it spends.
func (l *deliveryLoop) spentNotice(ctx context.Context, entry *tasklog.TaskEnding) (*Notice, error) {
	n := &Notice{Task: entry.Task, key: keyOf(entry)}
	n.Notice = Details{ID: fmt.Sprintf("%s-%s-%d", n.ID, Spent, l.SpentOver), Kind: Spent, At: n.LastEventAt}
	if l.isTooOld(n.Notice.At) {
		return nil, nil
	}
	wasDelivered, revision, err := l.hasReceipt(ctx, n.ID, Spent, n.Notice.ID)
	if err != nil || wasDelivered {
		return nil, err
	}
	n.receiptRevision = revision
	n.Notice.Text = n.alertText(l.SpentOver, time.Now())
	return n, nil
}

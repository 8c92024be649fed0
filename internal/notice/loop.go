package notice

import (
	"context"
	"errors"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// heldAlertPause is the time between two looks at the alerts that are being held back.
const heldAlertPause = 250 * time.Millisecond

var (
	// errLimitReached ends a loop that has delivered [Config.Limit] notices.
	errLimitReached = errors.New("the limit has been reached")
	errOldService   = errors.New("the query service is of a release that knows no notices but endings; upgrade it")
)

// deliverFunc delivers the notice that follows a position, and returns the position after it.
type deliverFunc func(position, *Notice) (position, error)

// deliveryLoop is the state of one call of Take or Handle.
type deliveryLoop struct {
	*Reader
	deliver   deliverFunc
	delivered int
	// current is the name's position as this loop last read or wrote it.
	current position
	// sourcesNoted is true once noteAwaitedSources has succeeded.
	sourcesNoted bool
	// leaseDelay spaces out the checks of a lease that another reader holds.
	leaseDelay backoff.Delay

	// progress is that of the last page which was dealt with in full, and progressAt the position after it.
	progress   protocol.NoticeProgress
	progressAt tasklog.EndingKey
	// passedAlerts holds the alerts that need no further look.
	passedAlerts map[protocol.Alert]bool
	// holdEnds is when every alert that was being held back at the start of the loop is due or gone.
	holdEnds time.Time
}

// deliverAll delivers the notices after the name's position. Whenever the position turns out to be stale, it
// goes on from the stored one.
func (r *Reader) deliverAll(ctx context.Context, deliver deliverFunc) error {
	loop := deliveryLoop{
		Reader:       r,
		deliver:      deliver,
		passedAlerts: map[protocol.Alert]bool{},
		holdEnds:     time.Now().Add(protocol.AlertHold),
	}
	for {
		more, err := loop.deliverPage(ctx)
		switch {
		case errors.Is(err, errStalePosition):
			continue
		case errors.Is(err, errLimitReached):
			return nil
		case err != nil || !more:
			return err
		}
	}
}

// deliverPage delivers one page of notices and any new alerts, and reports whether it should be called again.
func (l *deliveryLoop) deliverPage(ctx context.Context) (more bool, err error) {
	l.current, err = l.loadPosition(ctx)
	if err != nil {
		return false, err
	}
	if !l.sourcesNoted {
		if err := l.noteAwaitedSources(ctx); err != nil {
			return false, err
		}
		l.sourcesNoted = true
	}
	if l.current.isLeased() {
		if !l.Follow {
			return false, nil
		}
		return true, l.leaseDelay.Wait(ctx)
	}
	page, err := l.fetchPage(ctx)
	if err != nil {
		return false, err
	}
	if err := l.deliverEntries(ctx, page.Endings); err != nil {
		return false, err
	}
	if !page.More {
		l.progress.Searched = page.Searched
		l.progressAt = l.current.After
	}

	isLastPage := !l.Follow && !page.More
	alertsChanged := page.AlertsDigest != l.progress.AlertsDigest
	wantsAlerts := l.wants(Waiting) || l.wants(Stalled)
	alertsAreDue := alertsChanged || isLastPage
	if !wantsAlerts || !alertsAreDue {
		return !isLastPage, nil
	}
	mayWait := time.Now().Before(l.holdEnds)
	held, err := l.deliverAlerts(ctx)
	if err != nil {
		return false, err
	}
	l.progress.AlertsDigest = page.AlertsDigest
	if isLastPage && held && mayWait {
		// Like any read, this one must see what was written before it began.
		return true, backoff.Sleep(ctx, heldAlertPause)
	}
	return !isLastPage, nil
}

// deliverEntries delivers the notices of a page's entries, and leaves the position after the last entry.
func (l *deliveryLoop) deliverEntries(ctx context.Context, entries []tasklog.TaskEnding) error {
	if len(entries) == 0 {
		return nil
	}
	// The log may have lost its tail while the request was waiting.
	if err := l.rewindIfLost(ctx, l.current); err != nil {
		return err
	}
	for i := range entries {
		n, err := l.noticeOf(ctx, &entries[i])
		if err == nil && n != nil {
			err = l.deliverOne(ctx, n)
		}
		if err != nil {
			return err
		}
	}
	var err error
	if last := keyOf(&entries[len(entries)-1]); l.current.After != last {
		l.current, err = l.writePosition(ctx, l.current, last, noLease)
	}
	return err
}

// noticeOf returns the notice for an entry of a page, or nil if the entry is to be passed over.
func (l *deliveryLoop) noticeOf(ctx context.Context, entry *tasklog.TaskEnding) (*Notice, error) {
	isSpending := entry.Life == 0
	if isSpending {
		return l.spentNotice(ctx, entry)
	}
	n := newNotice(entry)
	if l.isTooOld(n.Notice.At) {
		return nil, nil
	}
	return n, nil
}

// deliverOne delivers a notice. It fails if the loop must not go on after that.
func (l *deliveryLoop) deliverOne(ctx context.Context, n *Notice) (err error) {
	l.current, err = l.deliver(l.current, n)
	if err != nil {
		return err
	}
	l.delivered++
	if l.delivered == l.Limit {
		return errLimitReached
	}
	return context.Cause(ctx)
}

// fetchPage returns the next page. It skips a page that is empty only because its tasks were pruned while the
// service read it.
func (l *deliveryLoop) fetchPage(ctx context.Context) (protocol.NoticePage, error) {
	request := protocol.NoticesRequest{
		EndingsRequest: protocol.EndingsRequest{Filter: l.Filter, After: l.current.After, Wait: l.Follow},
		NoEndings:      !l.wants(Ended),
		AlertRules:     l.alertRules(),
		AlertsDigest:   l.progress.AlertsDigest,
	}
	if l.wants(Spent) {
		request.SpentOver = l.SpentOver
	}
	hasMovedBack := protocol.CompareEndingKeys(request.After, l.progressAt) < 0
	if !hasMovedBack {
		request.Searched = l.progress.Searched
	}
	if l.MaxAge > 0 {
		request.Limit = protocol.MaxLimit // History is passed over a page at a time.
	}
	wantsOnlyEndings := !l.wants(Waiting) && !l.wants(Stalled) && !l.wants(Spent)
	for {
		var page protocol.NoticePage
		err := l.retry(ctx, func() (err error) {
			page, err = protocol.Notices.CallOnce(ctx, l.js.Conn(), request)
			return err
		})
		if err != nil {
			return page, err
		}
		isFromOldService := page.Searched == ""
		if isFromOldService && !wantsOnlyEndings {
			return page, errOldService
		}
		wasPruned := page.More && len(page.Endings) == 0
		if !wasPruned {
			return page, nil
		}
		request.After = page.Next
	}
}

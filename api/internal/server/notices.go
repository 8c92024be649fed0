package server

import (
	"context"
	"errors"
	"time"

	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/views"
)

// alertCheckInterval is how often a waiting request looks for the alerts that time alone brings about.
const alertCheckInterval = time.Second

// endings returns the endings after a position, and waits for one if the request says so. A reader of notices
// may ask for more than endings.
func (s *service) endings(ctx context.Context, request protocol.NoticesRequest) (index.EndingList, error) {
	current, behind, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return index.EndingList{}, err
	}
	// Endings are keyed by log sequence. Views that hold a lost tail must not answer, because their endings
	// would move a reader's position past new ones that reuse those sequences.
	checkpoint, _ := current.Checkpoint()
	err = s.log.CheckMessage(ctx, checkpoint.Seq, checkpoint.Stored)
	if errors.Is(err, eventlog.ErrChanged) {
		return index.EndingList{}, errNoViews
	}
	if err != nil {
		return index.EndingList{}, err
	}

	waits := request.Wait && canAllAppear(request.Source)
	var recheck <-chan time.Time
	if request.AlertRules != (protocol.AlertRules{}) {
		recheck = time.Tick(alertCheckInterval)
	}

	var page index.EndingList
	answered, err := s.awaitIndexOr(ctx, recheck, func(idx *index.Index, _ views.Checkpoint) (done bool, err error) {
		page, err = idx.Endings(ctx, request)
		if err != nil {
			return true, err
		}
		// An attempt that finds nothing spares the next one the tasks that it has examined.
		if !page.More {
			request.Searched = page.Searched
		}
		page.AlertsDigest, err = idx.AlertsDigest(request.Filter, request.AlertRules, time.Now())
		hasNews := len(page.Endings) > 0 || page.AlertsDigest != request.AlertsDigest
		return hasNews || !waits, err
	})
	if err != nil {
		return page, err
	}
	page.Note, err = sourceCheck{wanted: request.Source, awaits: request.Wait, behind: behind}.run(answered)
	return page, err
}

func (s *service) alerts(ctx context.Context, request protocol.AlertsRequest) (protocol.AlertList, error) {
	idx, _, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return protocol.AlertList{}, err
	}
	return idx.Alerts(request, time.Now())
}

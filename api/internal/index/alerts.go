package index

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

var (
	runningCode = codeOf(allStatuses, tasklog.StatusRunning)
	waitingCode = codeOf(allStatuses, tasklog.StatusWaiting)
)

// mayAlert reports whether the row belongs in table.bySilence.
func (r *row) mayAlert() bool { return r.class.status == runningCode || r.class.status == waitingCode }

// newTreeBySilence returns an empty tree that is ordered by status, and then from the longest silence.
func newTreeBySilence() *btree.BTreeG[*row] {
	less := func(a, b *row) bool {
		return cmp.Or(cmp.Compare(a.class.status, b.class.status), cmp.Compare(a.lastEvent, b.lastEvent), cmp.Compare(a.id, b.id)) < 0
	}
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// Alerts returns a page of the alerts that hold at a time.
func (x *Index) Alerts(request protocol.AlertsRequest, now time.Time) (protocol.AlertList, error) {
	var list protocol.AlertList
	var err error
	list.Held, err = x.visitAlerts(request.Filter, request.AlertRules, now, func(r *row, facts alertFacts) {
		alert := protocol.Alert{Task: formatID(r.id), Status: tasklog.StatusRunning, Seq: facts.episodeSeq}
		if r.class.status == waitingCode {
			alert.Status = tasklog.StatusWaiting
		}
		if facts.episodeAt != 0 {
			alert.Since = time.UnixMilli(facts.episodeAt).UTC()
		}
		if alert.Task > request.After {
			list.Alerts = append(list.Alerts, alert)
		}
	})
	slices.SortFunc(list.Alerts, func(a, b protocol.Alert) int { return cmp.Compare(a.Task, b.Task) })
	list.More = len(list.Alerts) > protocol.MaxLimit
	list.Alerts = list.Alerts[:min(len(list.Alerts), protocol.MaxLimit)]
	return list, err
}

// AlertsDigest returns a [protocol.NoticeProgress.AlertsDigest]. Every service gives the same for the same alerts.
func (x *Index) AlertsDigest(spec tasklog.Filter, rules protocol.AlertRules, now time.Time) (digest uint64, err error) {
	hash := fnv.New64a()
	var key [16]byte
	_, err = x.visitAlerts(spec, rules, now, func(r *row, facts alertFacts) {
		binary.LittleEndian.PutUint64(key[:], facts.episodeSeq)
		binary.LittleEndian.PutUint64(key[8:], r.id)
		hash.Reset()
		hash.Write(key[:])
		digest += hash.Sum64()
	})
	return digest, err
}

// visitAlerts calls visit, with the lock held, for each row that is an alert. It reports whether it left any out
// only because of [protocol.AlertHold]. It examines no row but those that are waiting or silent for long enough.
func (x *Index) visitAlerts(spec tasklog.Filter, rules protocol.AlertRules, now time.Time, visit func(*row, alertFacts)) (held bool, err error) {
	spec.Status = nil
	heldSince := now.Add(-protocol.AlertHold).UnixMilli()
	x.mu.RLock()
	defer x.mu.RUnlock()
	visitStatus := func(status code, silentSince int64) error {
		f, err := newFilter(&spec)
		if err != nil {
			return err
		}
		f.resolve(x.table)
		first := &row{class: class{status: status}, lastEvent: math.MinInt64}
		x.bySilence.Ascend(first, func(r *row) bool {
			if r.class.status != status || r.lastEvent > silentSince {
				return false
			}
			if !f.selects(r) {
				return true
			}
			if facts := r.alertFacts(); facts.episodeReceivedAt <= heldSince {
				visit(r, facts)
			} else {
				held = true
			}
			return true
		})
		return nil
	}

	if rules.Waiting {
		if err := visitStatus(waitingCode, math.MaxInt64); err != nil {
			return false, err
		}
	}
	if rules.StalledAfterMS > 0 {
		spec.SilentSince = time.UnixMilli(now.UnixMilli() - rules.StalledAfterMS)
		err = visitStatus(runningCode, spec.SilentSince.UnixMilli())
	}
	return held, err
}

package disk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

func TestFollowReadsTheNewestSessionsFirst(t *testing.T) {
	p := newPlayer(t, "interactive")
	const sessions = 100
	var newest string
	for i := range sessions {
		// The order of the ids is not that of the times.
		id := fmt.Sprintf("%08d-0000-4000-8000-000000000000", i*37%sessions)
		path := filepath.Join(filepath.Dir(p.path), id+".jsonl")
		p.append(path, []byte(agenttest.Frames(id, "launched b1 backgroundTaskId=b1")))
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(time.Duration(i-sessions)*time.Hour)); err != nil {
			t.Fatal(err)
		}
		newest = id
	}
	outcome, _ := p.follow()
	var order []string
	for event, err := range p.log.Client.Replay(t.Context(), api.ReplayOptions{}) {
		if must(event, err).Type == tasklog.EventRunOpened {
			order = append(order, event.Session)
		}
	}
	if place := slices.Index(order, newest); outcome.Sessions != sessions || len(order) != sessions || place >= 16 {
		t.Errorf("of %d sessions %d were recorded, and the newest as number %d", outcome.Sessions, len(order), place)
	}
}

package projector

import (
	"fmt"
	"testing"

	"github.com/tasklog-dev/tasklog"
)

func TestCacheKeepsOlderSessionsOnlyIfOpen(t *testing.T) {
	cache := newSessionCache()
	cache.assumeEmptyStore()
	for i := range 3 * minCachedSessions {
		s := cache.getForUpdate(fmt.Sprint(i))
		s.Apply(&tasklog.Event{Type: tasklog.EventRunOpened, Run: "r", Ordinal: 1, Data: []byte("{}")})
		if i > 0 {
			s.Apply(&tasklog.Event{Type: tasklog.EventRunClosed, Run: "r", Ordinal: 2, Data: []byte("{}")})
		}
		cache.markCommitted()
	}
	if len(cache.byID) != minCachedSessions+1 || cache.byID["0"] == nil {
		t.Errorf("%d sessions are cached, and the entry of the open one is %v", len(cache.byID), cache.byID["0"])
	}
}

package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// viewsBlock matches a file that holds views, and gives the number of their generation.
var viewsBlock = regexp.MustCompile(`/TASKLOG_VIEWS_(\d+)_\w+/msgs/\d+\.blk$`)

// damageServer stops a server, damages one of its files and starts it again. In a cluster that may be any
// file, and on a server that stands alone any but a block of the log. Nothing at all may be lost.
//
// A cluster is promised to survive one damaged copy, so this waits for whole ones before and after.
func (a *audit) damageServer(random *rand.Rand) {
	a.awaitWholeCopies()
	i := random.IntN(len(a.servers))
	server, store := a.servers[i], a.stores[i]
	// After a clean stop NATS trusts its index, and meets damage only when it reads.
	server.end([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[random.IntN(2)])
	alone, logOnly := len(a.servers) == 1, random.IntN(2) == 0
	path := pickFile(random, store, func(path string) bool {
		return alone && !isLogBlock(path) || !alone && (isLogBlock(path) || !logOnly)
	})
	a.t.Log(strings.TrimPrefix(harm(random, harms[random.IntN(len(harms))], path), store))
	a.viewsHarmed = a.viewsHarmed || !strings.Contains(path, "/streams/TASKLOG/")
	if match := viewsBlock.FindStringSubmatch(path); match != nil {
		a.mu.Lock()
		a.harmedGenerations = append(a.harmedGenerations, match[1])
		a.mu.Unlock()
	}
	if filepath.Base(filepath.Dir(path)) == "snapshots" {
		// NATS cannot get over a damaged Raft snapshot. The manual says to empty that server's store.
		must(0, os.RemoveAll(store))
	}
	server.start()
	a.awaitWholeCopies()
}

// awaitWholeCopies returns once every server is up to date, and holds the same of the log as the others.
func (a *audit) awaitWholeCopies() {
	if len(a.servers) == 1 {
		return
	}
	eventually(a.t, "every server has a whole copy of the log", func() bool {
		var last uint64
		for _, name := range []string{control.Stream, eventlog.Stream} {
			info, err := (&stream.Handle{JS: a.log.JS, Name: name}).Info(a.t.Context())
			if err != nil || info.Cluster.Leader == "" || len(info.Cluster.Replicas) != len(a.servers)-1 ||
				slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !stream.IsCurrent(peer) }) {
				return false
			}
			last = info.State.LastSeq
		}
		// The harness prunes nothing, so a whole copy has every sequence.
		for _, server := range a.servers {
			var count uint64
			if stream.Scan(a.t.Context(), a.log.JS, eventlog.Stream, server.name, last, func(uint64) { count++ }) != nil || count != last {
				return false
			}
		}
		return true
	})
}

// In a cluster, the guard on an erasure does not see the frames that are on their way.
func TestPruningLiveRunsOfAClusterCountsEveryMessage(t *testing.T) {
	t.Parallel()
	s := newSite(t, *binary, 3)
	recorder, operator := s.user("recorder"), s.user("service")
	for round := range 2 {
		var feeders sync.WaitGroup
		pruned := make(chan struct{})
		for i := range 6 {
			w, agent := recorder.wrap("cat"), agenttest.Agent{Session: fmt.Sprint("s", round, "-", i)}
			w.emit(t, agent.Frames("started b1"))
			feeders.Go(func() {
				defer w.Wait() //nolint:errcheck // the log is what is checked
				defer w.stdin.Close()
				for {
					select {
					case <-pruned:
						return
					case <-time.After(time.Duration(20+7*i) * time.Millisecond): // the agent's pace
						w.emit(t, agent.Frames("progress b1"))
					}
				}
			})
		}
		// A run that goes on between its choice and its erasure is spared, so it takes several tries.
		for range 8 {
			operator.try("", "prune", "--older-than", "2100-01-01", "--include-open", "--yes")
		}
		close(pruned)
		feeders.Wait()
	}
	operator.run("", "prune", "--older-than", "2100-01-01", "--include-open", "--yes")
	operator.run("", "verify")
}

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
// A cluster is promised to survive one damaged copy, so this waits for complete copies before and after.
func (a *audit) damageServer(random *rand.Rand) {
	a.awaitCompleteCopies()
	i := random.IntN(len(a.servers))
	server := a.servers[i]
	store := a.stores[i]
	// After a clean stop NATS trusts its index, and meets damage only when it reads.
	server.end(pick(random, syscall.SIGKILL, syscall.SIGTERM))
	alone := len(a.servers) == 1
	logOnly := random.IntN(2) == 0
	path := pickFile(random, store, func(path string) bool {
		if alone {
			return !isLogBlock(path)
		}
		return isLogBlock(path) || !logOnly
	})
	description := damageFile(random, pick(random, damageKinds...), path)
	a.t.Log(strings.TrimPrefix(description, store))
	if !strings.Contains(path, "/streams/TASKLOG/") {
		a.viewsDamaged = true
	}
	if match := viewsBlock.FindStringSubmatch(path); match != nil {
		a.mu.Lock()
		a.damagedGenerations = append(a.damagedGenerations, match[1])
		a.mu.Unlock()
	}
	if filepath.Base(filepath.Dir(path)) == "snapshots" {
		// NATS cannot recover from a damaged Raft snapshot. The manual says to empty that server's store.
		check(os.RemoveAll(store))
	}
	server.start()
	a.awaitCompleteCopies()
}

// awaitCompleteCopies returns once every server is up to date, and holds every message of the log.
func (a *audit) awaitCompleteCopies() {
	if len(a.servers) == 1 {
		return
	}
	eventually(a.t, "every server has a whole copy of the log", func() bool {
		var last uint64
		for _, name := range []string{control.Stream, eventlog.Stream} {
			info, err := (&stream.Handle{JS: a.log.JS, Name: name}).Info(a.t.Context())
			if err != nil || !a.allReplicasCurrent(info.Cluster) {
				return false
			}
			last = info.State.LastSeq
		}
		// The harness prunes nothing, so a whole copy has every sequence.
		for _, server := range a.servers {
			var count uint64
			err := stream.Scan(a.t.Context(), a.log.JS, eventlog.Stream, server.name, last, func(uint64) { count++ })
			if err != nil || count != last {
				return false
			}
		}
		return true
	})
}

// allReplicasCurrent reports whether a stream has a leader, and a current replica on every other server.
func (a *audit) allReplicasCurrent(cluster *jetstream.ClusterInfo) bool {
	if cluster.Leader == "" || len(cluster.Replicas) != len(a.servers)-1 {
		return false
	}
	return !slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !stream.IsCurrent(peer) })
}

// In a cluster, the guard on an erasure does not see the frames that are on their way.
func TestPruningLiveRunsOfAClusterCountsEveryMessage(t *testing.T) {
	t.Parallel()
	dep := newDeployment(t, *binary, 3)
	recorder, operator := dep.user("recorder"), dep.user("service")
	for round := range 2 {
		var feeders sync.WaitGroup
		pruned := make(chan struct{})
		for i := range 6 {
			w := recorder.wrap("cat")
			agent := agenttest.Agent{Session: fmt.Sprint("s", round, "-", i)}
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
		// A prune skips a run that gets a frame between its choice and its erasure, so it takes several tries.
		for range 8 {
			operator.try("", "prune", "--older-than", "2100-01-01", "--include-open", "--yes")
		}
		close(pruned)
		feeders.Wait()
	}
	operator.run("", "prune", "--older-than", "2100-01-01", "--include-open", "--yes")
	operator.run("", "verify")
}

// About one new consumer in 25 is not yet known to the client's server when its first pull is sent.
func TestEveryReaderOfAClusterGetsItsFirstMessage(t *testing.T) {
	t.Parallel()
	dep := newDeployment(t, *binary, 3)
	dep.user("recorder").run(shells("s", 1, 1), "ingest", "-")
	for _, role := range []string{"service", "reader"} {
		js := dep.connect(role)
		for i := range 150 {
			reader := must(stream.Read(t.Context(), js, eventlog.Stream, "", 1))
			first, err := reader.Next()
			reader.Close()
			if err != nil || first.Seq != 1 {
				t.Fatalf("read %d as %s began with message %d: %v", i, role, first.Seq, err)
			}
		}
	}
}

package faults

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

var (
	faultCount = flag.Int("faults", shortRun, "how many faults the harness causes on each site")
	onlyKinds  = flag.String("kinds", "", "cause only the kinds of fault whose names hold this text")
	seed       = flag.Uint64("seed", 1, "the seed of the harness's faults and frames")
)

const (
	shortRun = 12
	// verifyEvery is how many faults come between two rebuilds.
	verifyEvery = 25
)

// TestHarness records while processes are killed and paused, connections are cut and files are damaged,
// and then audits the log and the views. The seed fixes the frames and the order of the faults, but not what they hit.
func TestHarness(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint("nodes=", nodes), func(t *testing.T) {
			t.Parallel()
			for _, finding := range harness(t, *binary, nodes, *faultCount) {
				t.Error(finding)
			}
		})
	}
}

// fault is one thing that can go wrong. It returns how to put that right.
type fault struct {
	kind string
	// target is what it hits. No two faults hit one target at once.
	target string
	cause  func() (mend func())
}

// harness returns the ways in which tasklog broke its guarantees.
func harness(t *testing.T, binary string, nodes, count int) []string {
	began := time.Now()
	s := newSite(t, binary, nodes)
	w, a := &workload{user: s.user("recorder")}, newAudit(s)
	random := rand.New(rand.NewPCG(*seed, uint64(nodes)))

	ctx, stop := context.WithCancel(t.Context())
	var recorders, menders, rebuilds sync.WaitGroup
	finish := func() { menders.Wait(); stop(); recorders.Wait(); rebuilds.Wait() }
	defer finish()
	kinds := faultsOf(s, w, random)
	for i, kind := range []string{"projector paused until a takeover", "projector paused and its lease taken"} {
		kinds = append(kinds, []fault{{kind, "lease", func() func() {
			menders.Wait() // a broken connection would warn it
			a.depose(i == 1)
			return func() {}
		}}})
	}
	kinds = append(kinds, []fault{{"a server's file damaged", "files", func() func() {
		menders.Wait() // the other copies must be there
		a.damageServer(random)
		return func() {}
	}}})
	kinds = slices.DeleteFunc(kinds, func(kind []fault) bool { return !strings.Contains(kind[0].kind, *onlyKinds) })
	if len(kinds) == 0 {
		t.Skipf("no kind of fault has %q in its name", *onlyKinds)
	}
	recorders.Go(func() { a.followCheckpoints(ctx) })
	for i := range uint64(3) {
		recorders.Go(func() { w.record(ctx, rand.New(rand.NewPCG(*seed, 100+i)), fmt.Sprint("agent", i)) })
	}

	caused, busy := map[string]int{}, map[string]*sync.Mutex{}
	for n, heard := 0, 0; n < count; n++ {
		// Faults overlap, but the log must move between every few, or they would hit nothing.
		if n%4 == 0 {
			eventually(t, fmt.Sprint("the log takes frames after fault ", n), func() bool { return a.heard() > heard })
		}
		// Each kind has its turn, in a new order every round.
		if n%len(kinds) == 0 {
			random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		}
		f := kinds[n%len(kinds)][random.IntN(len(kinds[n%len(kinds)]))]
		lasts := time.Duration(random.IntN(1500)) * time.Millisecond
		if random.IntN(12) == 0 && count > shortRun {
			lasts += 10 * time.Second // past an election, a takeover and the clients' pings
		}
		if busy[f.target] == nil {
			busy[f.target] = new(sync.Mutex)
		}
		target := busy[f.target]
		target.Lock()
		mend := f.cause()
		menders.Go(func() { time.Sleep(lasts); mend(); target.Unlock() })
		caused[f.kind]++
		heard = a.heard()
		if (n+1)%verifyEvery == 0 {
			rebuilds.Go(func() { a.rebuildUnderFaults((n+1)%(4*verifyEvery) == 0) })
		}
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
	}
	finish()

	a.conclude(w)
	for _, kind := range slices.Sorted(maps.Keys(caused)) {
		t.Logf("%4d %s", caused[kind], kind)
	}
	t.Logf("%4d faults in %s with seed %d: %s", count, time.Since(began).Round(time.Second), *seed, a.summary)
	slices.Sort(a.takeovers)
	t.Logf("from a projector's pause until the views moved again: %v", a.takeovers)
	return a.findings
}

// faultsOf returns a site's faults by kind.
func faultsOf(s *site, w *workload, random *rand.Rand) (kinds [][]fault) {
	byKind := map[string][]fault{}
	add := func(kind, target string, cause func() func()) {
		byKind[kind] = append(byKind[kind], fault{kind, target, cause})
	}
	for role, daemons := range map[string][]*daemon{"server": s.servers, "service": s.services} {
		for _, d := range daemons {
			add(role+" killed", d.name, func() func() {
				d.kill()
				return d.start
			})
			add(role+" paused", d.name, func() func() {
				d.signal(syscall.SIGSTOP)
				return func() { d.signal(syscall.SIGCONT) }
			})
		}
	}
	for kind, sig := range map[string]syscall.Signal{"recorder killed": syscall.SIGKILL, "recorder paused": syscall.SIGSTOP} {
		add(kind, kind, func() func() {
			var p *os.Process
			choice := random.IntN(1000)
			eventually(s.t, "a recorder is running", func() bool { p = w.signal(choice, sig); return p != nil })
			return func() { _ = p.Signal(syscall.SIGCONT) } // it fails if that was killed
		})
	}
	for _, network := range slices.Sorted(maps.Keys(s.networks)) {
		for kind, states := range map[string][]logtest.Network{
			"connections cut":        {logtest.Cut},
			"connections stalled":    {logtest.Stalled},
			"replies lost, then cut": {logtest.RepliesStalled, logtest.Cut},
		} {
			add(kind, "network "+network, func() func() {
				s.set(network, states[0])
				return func() {
					for _, state := range append(states[1:len(states):len(states)], logtest.Healthy) {
						s.set(network, state)
					}
				}
			})
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		kinds = append(kinds, byKind[kind])
	}
	return kinds
}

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
	faultCount = flag.Int("faults", shortRun, "how many faults the harness causes on each deployment")
	onlyKinds  = flag.String("kinds", "", "cause only the kinds of fault whose names hold this text")
	seed       = flag.Uint64("seed", 1, "the seed of the harness's faults and frames")
)

const (
	// shortRun is the default number of faults. Only a longer run has faults that last over ten seconds.
	shortRun = 12
	// verifyEvery is how many faults come between two comparisons of the views with a rebuild.
	verifyEvery = 25
	// replaceEvery is how many come between two rebuilds that replace the views.
	replaceEvery = 4 * verifyEvery
)

// TestHarness records while processes are killed and paused, connections are cut and files are damaged,
// and then audits the log and the views. The seed fixes the frames and the order of the faults, but not what they hit.
func TestHarness(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint("nodes=", nodes), func(t *testing.T) {
			t.Parallel()
			for _, finding := range runHarness(t, *binary, nodes, *faultCount) {
				t.Error(finding)
			}
		})
	}
}

// fault is one thing that can go wrong.
type fault struct {
	kind string
	// target names what the fault hits. No two faults hit one target at once.
	target string
	// cause makes the fault happen, and returns the function that ends it.
	cause func() (undo func())
}

// harness is one run of the fault harness on one deployment.
type harness struct {
	deployment *deployment
	workload   *workload
	audit      *audit
	// random is used only by the goroutine that causes the faults, so that the seed fixes their order.
	random *rand.Rand
	// activeFaults waits until every fault so far has been undone.
	activeFaults sync.WaitGroup
	// rebuilds waits for the rebuilds that run among the faults.
	rebuilds sync.WaitGroup
}

// runHarness causes count faults on a new deployment, and returns the ways in which tasklog broke its guarantees.
func runHarness(t *testing.T, binary string, nodes, count int) []string {
	began := time.Now()
	dep := newDeployment(t, binary, nodes)
	w := &workload{user: dep.user("recorder")}
	a := newAudit(dep)
	h := &harness{deployment: dep, workload: w, audit: a, random: rand.New(rand.NewPCG(*seed, uint64(nodes)))}

	ctx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	finish := func() {
		h.activeFaults.Wait()
		stop()
		background.Wait()
		h.rebuilds.Wait()
	}
	defer finish()
	kinds := slices.DeleteFunc(h.faultsByKind(), func(faults []fault) bool { return !strings.Contains(faults[0].kind, *onlyKinds) })
	if len(kinds) == 0 {
		t.Skipf("no kind of fault has %q in its name", *onlyKinds)
	}
	background.Go(func() { a.followCheckpoints(ctx) })
	for i := range uint64(3) {
		background.Go(func() { w.record(ctx, rand.New(rand.NewPCG(*seed, 100+i)), fmt.Sprint("agent", i)) })
	}
	caused := h.causeFaults(t, kinds, count)
	finish()

	a.checkAll(w)
	for _, kind := range slices.Sorted(maps.Keys(caused)) {
		t.Logf("%4d %s", caused[kind], kind)
	}
	t.Logf("%4d faults in %s with seed %d: %s", count, time.Since(began).Round(time.Second), *seed, a.summary)
	slices.Sort(a.takeovers)
	t.Logf("from a projector's pause until the views moved again: %v", a.takeovers)
	return a.findings
}

// causeFaults causes count faults, and returns how many there were of each kind. Each fault is undone in the
// background after a random time, so some may still be active when it returns.
func (h *harness) causeFaults(t *testing.T, kinds [][]fault, count int) map[string]int {
	caused := map[string]int{}
	targetLocks := map[string]*sync.Mutex{}
	eventsAtLastFault := 0
	for n := range count {
		// Faults overlap, but the log must move between every few, or they would hit nothing.
		if n%4 == 0 {
			eventually(t, fmt.Sprint("the log takes frames after fault ", n), func() bool {
				return h.audit.announcedCount() > eventsAtLastFault
			})
		}
		// Each kind has its turn, in a new order every round.
		turn := n % len(kinds)
		if turn == 0 {
			h.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		}
		f := pick(h.random, kinds[turn]...)
		duration := time.Duration(h.random.IntN(1500)) * time.Millisecond
		if h.random.IntN(12) == 0 && count > shortRun {
			duration += 10 * time.Second // This outlasts an election, a takeover and the clients' pings.
		}
		if targetLocks[f.target] == nil {
			targetLocks[f.target] = new(sync.Mutex)
		}
		targetLock := targetLocks[f.target]
		targetLock.Lock()
		undo := f.cause()
		h.activeFaults.Go(func() {
			time.Sleep(duration)
			undo()
			targetLock.Unlock()
		})
		caused[f.kind]++
		eventsAtLastFault = h.audit.announcedCount()
		if done := n + 1; done%verifyEvery == 0 {
			h.rebuilds.Go(func() {
				compared := h.audit.verifyUnderFaults()
				if compared && done%replaceEvery == 0 {
					h.audit.operator.try("", "rebuild") // The faults may make it fail.
				}
			})
		}
		time.Sleep(time.Duration(h.random.IntN(600)) * time.Millisecond)
	}
	return caused
}

// pick returns one of the choices at random.
func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// faultsByKind returns every possible fault, in one group for each kind. The order is always the same.
func (h *harness) faultsByKind() (kinds [][]fault) {
	byKind := map[string][]fault{}
	for _, f := range slices.Concat(h.processFaults(), h.recorderFaults(), h.networkFaults()) {
		byKind[f.kind] = append(byKind[f.kind], f)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		kinds = append(kinds, byKind[kind])
	}
	return append(kinds,
		// A broken connection would warn the paused projector that it may have been replaced.
		h.exclusiveFault("projector paused until a takeover", "lease", func() { h.audit.forceTakeover(leaseExpires) }),
		h.exclusiveFault("projector paused and its lease taken", "lease", func() { h.audit.forceTakeover(leaseTaken) }),
		// The other servers' copies must be available while one is damaged.
		h.exclusiveFault("a server's file damaged", "files", func() { h.audit.damageServer(h.random) }),
	)
}

// exclusiveFault returns a kind with one fault, which starts once all others have been undone, and is over
// when run returns.
func (h *harness) exclusiveFault(kind, target string, run func()) []fault {
	return []fault{{kind, target, func() func() {
		h.activeFaults.Wait()
		run()
		return func() {}
	}}}
}

// processFaults returns the faults that kill or pause a server or a service.
func (h *harness) processFaults() (faults []fault) {
	for role, processes := range map[string][]*process{"server": h.deployment.servers, "service": h.deployment.services} {
		for _, p := range processes {
			kill := func() func() {
				p.kill()
				return p.start
			}
			pause := func() func() {
				p.signal(syscall.SIGSTOP)
				return func() { p.signal(syscall.SIGCONT) }
			}
			faults = append(faults, fault{role + " killed", p.name, kill}, fault{role + " paused", p.name, pause})
		}
	}
	return faults
}

// recorderFaults returns the faults that kill or pause one of the recorders that are running at the time.
func (h *harness) recorderFaults() (faults []fault) {
	for kind, sig := range map[string]syscall.Signal{"recorder killed": syscall.SIGKILL, "recorder paused": syscall.SIGSTOP} {
		faults = append(faults, fault{kind, kind, func() func() {
			var recorder *os.Process
			choice := h.random.IntN(1000)
			eventually(h.deployment.t, "a recorder is running", func() bool {
				recorder = h.workload.signal(choice, sig)
				return recorder != nil
			})
			return func() { _ = recorder.Signal(syscall.SIGCONT) } // This fails if the recorder was killed.
		}})
	}
	return faults
}

// networkFaults returns the faults that break one of the deployment's networks.
func (h *harness) networkFaults() (faults []fault) {
	for _, network := range slices.Sorted(maps.Keys(h.deployment.networks)) {
		// A fault lasts in the first of its states, and passes through the others as it is undone.
		for kind, states := range map[string][]logtest.Network{
			"connections cut":        {logtest.Cut, logtest.Healthy},
			"connections stalled":    {logtest.Stalled, logtest.Healthy},
			"replies lost, then cut": {logtest.RepliesStalled, logtest.Cut, logtest.Healthy},
		} {
			faults = append(faults, fault{kind, "network " + network, func() func() {
				h.deployment.setNetwork(network, states[0])
				return func() {
					for _, state := range states[1:] {
						h.deployment.setNetwork(network, state)
					}
				}
			}})
		}
	}
	return faults
}

package check

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
)

// Problem is a kind of finding.
type Problem string

// The problems that a check can find.
const (
	Failed     Problem = "failed"     // The task reported a failure.
	Stopped    Problem = "stopped"    // The task reported that it was stopped.
	Ended      Problem = "ended"      // The task is over, and no outcome was reported.
	Unfinished Problem = "unfinished" // The task is still live.
	Agent      Problem = "agent"      // An agent of a finished workflow failed.
	Gap        Problem = "gap"        // The recording lacks frames.
	Empty      Problem = "empty"      // The recording has no frames at all.
	Retried    Problem = "retried"    // A life did not complete, and the run went on to another.
	Orphaned   Problem = "orphaned"   // An earlier process left the task unfinished, and this run only mentions it.
	Process    Problem = "process"    // The wrapped process was killed, or exited with a code other than 0.

	NotUnderstood Problem = "not_understood" // The recording has frames that this release does not understand.
)

// isOfRun reports whether the problem is one of a whole run, and not of a task.
func (p Problem) isOfRun() bool { return p == Gap || p == Empty || p == Process || p == NotUnderstood }

// defaultFailOn returns the problems that fail a check whose policy names none.
func defaultFailOn() []Problem {
	return []Problem{Failed, Stopped, Ended, Unfinished, Agent, Gap, Empty, Orphaned, Process}
}

// Problems returns every problem.
func Problems() []Problem { return append(defaultFailOn(), Retried, NotUnderstood) }

// Policy says what fails a check.
type Policy struct {
	// FailOn lists the problems that fail the check. If it is empty, all but [Retried] and
	// [NotUnderstood] do.
	FailOn []Problem
	// Allow lists the exceptions to FailOn.
	Allow []Allowance
	// All includes foreground and ambient tasks, which are otherwise only counted.
	All bool
}

func (p *Policy) failsOn(problem Problem) bool {
	if len(p.FailOn) == 0 {
		return slices.Contains(defaultFailOn(), problem)
	}
	return slices.Contains(p.FailOn, problem)
}

// hides reports whether a task is only counted, and not evaluated.
func (p *Policy) hides(task *tasklog.Task) bool { return !p.All && (!task.Background || task.Ambient) }

// allowedBy returns the text of the first allowance that excuses a problem of the task or agent with
// these names, or "" if none does.
func (p *Policy) allowedBy(problem Problem, names []string) string {
	for _, allowance := range p.Allow {
		if allowance.covers(problem) && allowance.matchesAny(names) {
			return allowance.text
		}
	}
	return ""
}

// Allowance excuses some tasks, or some agents of workflows.
type Allowance struct {
	// text is the allowance as the user wrote it.
	text string
	// problems is nil if every problem is excused.
	problems []Problem
	// pattern is matched against the names of a task or agent.
	pattern *regexp.Regexp
}

// ParseAllowance parses "[PROBLEM,...:]WORDS". The words match anywhere in a name, ignoring case, and *
// stands for any text. What comes before a colon is part of the words, unless it is a list of problems.
func ParseAllowance(text string) (Allowance, error) {
	allowance := Allowance{text: text}
	words := text
	if prefix, rest, found := strings.Cut(text, ":"); found {
		problems := parseProblems(prefix)
		// A name such as "process:images" is words, since a list with that problem could allow nothing.
		isName := slices.Contains(problems, Process) && strings.TrimSpace(rest) != "*"
		if problems != nil && !isName {
			allowance.problems = problems
			words = rest
		}
	}
	words = strings.TrimSpace(words)
	// A shell variable that was not set must not excuse everything.
	if words == "" {
		return allowance, errors.New("give words from a task's title or command, or * for every task")
	}
	if slices.ContainsFunc(allowance.problems, Problem.isOfRun) {
		return allowance, errors.New("gap, empty, process and not_understood are problems of a run, not of a task; leave them out of --fail-on instead")
	}
	var err error
	allowance.pattern, err = regexp.Compile("(?is)" + strings.ReplaceAll(regexp.QuoteMeta(words), `\*`, ".*"))
	return allowance, err
}

// parseProblems parses a comma-separated list. It returns nil if any word is not a problem.
func parseProblems(list string) []Problem {
	var problems []Problem
	for word := range strings.SplitSeq(list, ",") {
		problem := Problem(strings.TrimSpace(word))
		if !slices.Contains(Problems(), problem) {
			return nil
		}
		problems = append(problems, problem)
	}
	return problems
}

func (a Allowance) covers(problem Problem) bool {
	return a.problems == nil || slices.Contains(a.problems, problem)
}

func (a Allowance) matchesAny(names []string) bool {
	return slices.ContainsFunc(names, a.pattern.MatchString)
}

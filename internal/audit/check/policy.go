// Package check judges whether a run's background work ended well.
//
// A run is judged by the lives that it had a part in, so its verdict stays the same when a later
// run resumes its tasks or guesses at their ends. What is unknown never passes for success.
package check

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Problem is a kind of finding.
type Problem string

// The problems.
const (
	Failed     Problem = "failed"
	Stopped    Problem = "stopped"
	Ended      Problem = "ended"      // over, and no outcome was reported
	Unfinished Problem = "unfinished" // still live
	Agent      Problem = "agent"      // an agent of a finished workflow failed
	Gap        Problem = "gap"        // the record lacks frames
	Empty      Problem = "empty"      // the record has no frames at all
	Retried    Problem = "retried"    // a life did not complete, and the run went on to another
	Orphaned   Problem = "orphaned"   // an earlier process left the task, and this run only heard of it
)

// defaults returns the problems that fail a check unless it is told otherwise.
func defaults() []Problem {
	return []Problem{Failed, Stopped, Ended, Unfinished, Agent, Gap, Empty, Orphaned}
}

// Problems returns every problem.
func Problems() []Problem { return append(defaults(), Retried) }

// Policy says what fails a check.
type Policy struct {
	// FailOn holds the problems that count. If it is empty, the defaults do.
	FailOn []Problem
	Allow  []Allowance
	// All judges foreground and ambient tasks too.
	All bool
}

func (p *Policy) counts(problem Problem) bool {
	if len(p.FailOn) == 0 {
		return slices.Contains(defaults(), problem)
	}
	return slices.Contains(p.FailOn, problem)
}

// Allowance excuses some tasks, or some agents of workflows.
type Allowance struct {
	text string
	// problems is nil if every problem is excused.
	problems []Problem
	pattern  *regexp.Regexp
}

// ParseAllowance reads "[PROBLEM,...:]WORDS". The words are looked for ignoring case, and * stands
// for any text. What comes before a colon belongs to the words unless it names only problems.
func ParseAllowance(text string) (Allowance, error) {
	a, words := Allowance{text: text}, text
	if before, after, found := strings.Cut(text, ":"); found {
		if a.problems = parseProblems(before); a.problems != nil {
			words = after
		}
	}
	// A variable that was not set must not excuse everything.
	if words = strings.TrimSpace(words); words == "" {
		return a, errors.New("give words from a task's title or command, or * for every task")
	}
	if slices.Contains(a.problems, Gap) || slices.Contains(a.problems, Empty) {
		return a, errors.New("gap and empty are problems of a run, not of a task; leave them out of --fail-on instead")
	}
	var err error
	a.pattern, err = regexp.Compile("(?is)" + strings.ReplaceAll(regexp.QuoteMeta(words), `\*`, ".*"))
	return a, err
}

func parseProblems(list string) (problems []Problem) {
	for word := range strings.SplitSeq(list, ",") {
		problem := Problem(strings.TrimSpace(word))
		if !slices.Contains(Problems(), problem) {
			return nil
		}
		problems = append(problems, problem)
	}
	return problems
}

func (a Allowance) excuses(problem Problem, names []string) bool {
	return (a.problems == nil || slices.Contains(a.problems, problem)) && slices.ContainsFunc(names, a.pattern.MatchString)
}

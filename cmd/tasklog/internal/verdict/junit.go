package verdict

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

type junitCounts struct {
	Tests    int          `xml:"tests,attr"`
	Failures int          `xml:"failures,attr"`
	Errors   int          `xml:"errors,attr"`
	Time     junitSeconds `xml:"time,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	// Skipped is not among the counts, because the schema has no such attribute on the whole report.
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	Classname string        `xml:"classname,attr"`
	Time      *junitSeconds `xml:"time,attr,omitempty"`
	Failure   *junitMessage `xml:"failure"`
	Skipped   *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) count(testCase *junitCase) {
	c.Tests++
	if testCase.Failure != nil {
		c.Failures++
	}
	if testCase.Time != nil {
		c.Time += *testCase.Time
	}
}

// junitSeconds is a duration, which JUnit gives in seconds. That of a suite is the sum of its cases.
type junitSeconds time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (s junitSeconds) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.3f", time.Duration(s).Seconds()), nil
}

// writeJUnit writes a suite for each run. A finding is a failed case or, if it does not fail the check, a
// skipped one. A completed task is a case that passed, and so is a run's record if it is complete.
func writeJUnit(report *check.Report, out io.Writer) error {
	builder := junitBuilder{
		report:   junitReport{Name: "tasklog check"},
		suites:   map[string]*junitSuite{},
		nameUses: map[caseKey]int{},
	}
	incompleteRuns := map[string]bool{}
	for i := range report.Findings {
		finding := &report.Findings[i]
		builder.add(finding.Run, findingCase(finding))
		if finding.Problem == check.Gap || finding.Problem == check.Empty {
			incompleteRuns[finding.Run] = true
		}
	}
	for _, task := range report.Tasks {
		if task.Completed() {
			builder.add(task.Run, taskCase(&task))
		}
	}
	for _, run := range report.Runs {
		if !incompleteRuns[run.ID] {
			builder.add(run.ID, recordCase())
		}
	}

	text, err := xml.MarshalIndent(builder.report, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
	return err
}

// junitBuilder sorts cases into suites, and keeps the counts.
type junitBuilder struct {
	report junitReport
	// suites holds the suites of report by run id.
	suites map[string]*junitSuite
	// nameUses counts the cases that were added under each name.
	nameUses map[caseKey]int
}

type caseKey struct{ run, class, name string }

// add appends a case to the suite of a run. It numbers a name that repeats, because some readers of JUnit
// keep only one case of each name.
func (b *junitBuilder) add(run string, testCase junitCase) {
	key := caseKey{run: run, class: testCase.Classname, name: testCase.Name}
	b.nameUses[key]++
	if uses := b.nameUses[key]; uses > 1 {
		testCase.Name += fmt.Sprintf(" (%d)", uses)
	}
	suite := b.suiteFor(run)
	suite.Cases = append(suite.Cases, testCase)
	suite.count(&testCase)
	if testCase.Skipped != nil {
		suite.Skipped++
	}
	b.report.count(&testCase)
}

// suiteFor returns the suite of a run, and adds one if the run has none yet.
func (b *junitBuilder) suiteFor(run string) *junitSuite {
	suite := b.suites[run]
	if suite == nil {
		suite = &junitSuite{Name: strings.TrimSpace("run " + textfmt.Clean(run))}
		b.suites[run] = suite
		b.report.Suites = append(b.report.Suites, suite)
	}
	return suite
}

// recordCase returns the case that stands for the completeness of a run's record.
func recordCase() junitCase {
	return junitCase{Name: "The record is complete", Classname: "tasklog.record"}
}

// taskCase names a task's case by its title and not by its id, so that CI can follow it from build to build.
func taskCase(task *check.Task) junitCase {
	testCase := junitCase{
		Name:      shortLine(cmp.Or(task.Title, task.TaskID)),
		Classname: "tasklog." + string(task.Kind),
	}
	if task.DurationMS != nil {
		testCase.Time = new(junitSeconds(time.Duration(*task.DurationMS) * time.Millisecond))
	}
	return testCase
}

// findingCase returns the failed or skipped case of a finding.
func findingCase(finding *check.Finding) junitCase {
	testCase := recordCase()
	switch {
	case finding.Task != nil:
		testCase = taskCase(finding.Task)
	case finding.Problem == check.Process:
		testCase = junitCase{Name: "The process exits with 0", Classname: "tasklog.process"}
	case finding.Problem == check.NotUnderstood:
		testCase.Name = "Every frame is understood"
	}
	if finding.Agent != "" {
		testCase.Name = shortLine(subjectTitle(finding))
		testCase.Time = nil // the duration is the workflow's, and not this agent's
	}
	message := strings.TrimSuffix(problemLabel(finding)+": "+shortLine(finding.Detail), ": ")
	if finding.Fails {
		testCase.Failure = &junitMessage{
			Message: message,
			Type:    string(finding.Problem),
			Text:    subjectName(finding) + " " + textfmt.Clean(finding.Detail),
		}
	} else {
		testCase.Skipped = &junitMessage{Message: message}
	}
	return testCase
}

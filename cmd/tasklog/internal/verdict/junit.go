package verdict

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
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
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	Classname string        `xml:"classname,attr"`
	Time      string        `xml:"time,attr,omitempty"`
	Failure   *junitMessage `xml:"failure"`
	Skipped   *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) count(test *junitCase) {
	c.Tests++
	if test.Failure != nil {
		c.Failures++
	} else if test.Skipped != nil {
		c.Skipped++
	}
}

// junitWriter makes a suite of each run, and a case of each finding and of whatever has none.
type junitWriter struct {
	junitReport
	byRun map[string]*junitSuite
	uses  map[[3]string]int
}

// add names a case by its title and not by an id, so that CI can follow it from build to build.
func (w *junitWriter) add(run string, test junitCase) {
	suite := w.byRun[run]
	if suite == nil {
		suite = &junitSuite{Name: strings.TrimSpace("run " + textfmt.Clean(run))}
		w.byRun[run] = suite
		w.Suites = append(w.Suites, suite)
	}
	key := [3]string{run, test.Classname, test.Name}
	w.uses[key]++
	if w.uses[key] > 1 { // some readers keep one case of each name
		test.Name += fmt.Sprintf(" (%d)", w.uses[key])
	}
	suite.Cases = append(suite.Cases, test)
	suite.count(&test)
	w.count(&test)
}

func caseOf(task *check.Task) junitCase {
	if task == nil {
		return junitCase{Name: "The record is complete", Classname: "tasklog.record"}
	}
	test := junitCase{Name: brief(cmp.Or(task.Title, task.TaskID)), Classname: "tasklog." + string(task.Kind)}
	if task.DurationMS != nil {
		test.Time = fmt.Sprintf("%.3f", float64(*task.DurationMS)/1000)
	}
	return test
}

func writeJUnit(r *check.Report, out io.Writer) error {
	w := junitWriter{junitReport{Name: "tasklog check"}, map[string]*junitSuite{}, map[[3]string]int{}}
	flawed := map[string]bool{}
	for _, f := range r.Findings {
		test := caseOf(f.Task)
		if f.Agent != "" {
			test.Name, test.Time = brief(titleOf(&f)), ""
		}
		message := strings.TrimSuffix(headingOf(&f)+": "+brief(f.Detail), ": ")
		if f.Fails {
			test.Failure = &junitMessage{message, string(f.Problem), nameOf(&f) + " " + textfmt.Clean(f.Detail)}
		} else {
			test.Skipped = &junitMessage{Message: message}
		}
		flawed[f.Run] = flawed[f.Run] || f.Problem == check.Gap || f.Problem == check.Empty
		w.add(f.Run, test)
	}
	for _, task := range r.Tasks {
		if task.Completed() {
			w.add(task.Run, caseOf(&task))
		}
	}
	for _, run := range r.Runs {
		if !flawed[run.ID] {
			w.add(run.ID, caseOf(nil))
		}
	}
	text, err := xml.MarshalIndent(w.junitReport, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
	}
	return err
}

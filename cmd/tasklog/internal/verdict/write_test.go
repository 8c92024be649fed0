package verdict

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

// written returns the report on the frames of an agenttest script.
func written(t *testing.T, script string, format Format) string {
	var text bytes.Buffer
	var local check.LocalFold
	for _, event := range logtest.Events(t, agenttest.Frames("s", script), ingest.Options{}) {
		local.Apply(event)
	}
	if err := Write(check.Evaluate(check.Policy{}, local.Runs), terminal.New(&text), format); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestAgentsTextStaysText(t *testing.T) {
	const script = "init\n" + `started b1 is_backgrounded=true description="a | b \\| ` + "``c`" + ` <img src=x> ]]> @all\n::error::\u001b[2J\u0000"
		notification b1 status=failed summary="</failure> & \"more\""`
	const title = "a | b \\| ``c` <img src=x> ]]> @all ::error::\\x1b[2J\\x00"

	if text := written(t, script, Text); !strings.HasPrefix(text, "✗ failed  b1  "+title+"  </failure>") {
		t.Errorf("the text is %q", text)
	}
	row := "| **failed** | `b1` | ``` a \\| b \\ \\| ``c` <img src=x> ]]> @all ::error::\\x1b[2J\\x00 ``` | `</failure> & \"more\"` |\n"
	if text := written(t, script, Markdown); !strings.HasSuffix(text, row) {
		t.Errorf("the Markdown is %q", text)
	}

	var junit struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(written(t, script, JUnit)), &junit); err != nil {
		t.Fatal(err)
	}
	if junit.Tests != 2 || junit.Failures != 1 || junit.Cases[0].Name != title || junit.Cases[0].Failure != `b1 </failure> & "more"` {
		t.Errorf("the XML holds %+v", junit)
	}
}

func TestMarkdownFitsAJobSummary(t *testing.T) {
	var script strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&script, "started b%d is_backgrounded=true description=%s\n", i, strings.Repeat("x", 400))
	}
	if text := written(t, script.String(), Markdown); len(text) > 1<<20 || !strings.Contains(text, "more findings cut off") {
		t.Errorf("the report has %d bytes, and ends %q", len(text), text[len(text)-100:])
	}
}

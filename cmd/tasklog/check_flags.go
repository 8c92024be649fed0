package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/verdict"
	"github.com/tasklog-dev/tasklog/internal/audit/check"
)

// verdictOptions holds the flags that `check` and `run --check` share.
type verdictOptions struct {
	policy check.Policy
	// format is that of the printed report. It is empty unless --format was given.
	format verdict.Format
	files  []reportFile
}

// reportFile is a file that --report asks for.
type reportFile struct {
	format verdict.Format
	path   string
}

func (o *verdictOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	addMultiEnumFlag(cmd, &o.policy.FailOn, check.Problems(), "fail-on", "fail the check on these problems only")
	flags.Func("allow", "allow problems in tasks with these `words` in their title or command; 'stopped,ended:words' allows only those two", o.addAllowance)
	flags.BoolVar(&o.policy.All, "all", false, "check foreground and ambient tasks too")
	addEnumFlag(cmd, &o.format, verdict.Formats(), "format", "print the verdict in this format")
	flags.Func("report", "also write the verdict to a file, given as `format=file`; repeat for several", o.addFile)
}

// anyGiven reports whether any of the flags was used.
func (o *verdictOptions) anyGiven() bool {
	hasPolicy := o.policy.FailOn != nil || o.policy.Allow != nil || o.policy.All
	return hasPolicy || o.format != "" || o.files != nil
}

func (o *verdictOptions) addAllowance(text string) error {
	allowance, err := check.ParseAllowance(text)
	if err != nil {
		return err
	}
	o.policy.Allow = append(o.policy.Allow, allowance)
	return nil
}

func (o *verdictOptions) addFile(text string) error {
	word, path, _ := strings.Cut(text, "=")
	if path == "" {
		return errors.New("give a format and a file, as in junit=tasks.xml")
	}
	format, err := parseEnum(word, verdict.Formats())
	if err != nil {
		return err
	}
	o.files = append(o.files, reportFile{format: format, path: path})
	return nil
}

// writeReport prints the report, and writes it to each file. One failure does not stop the other writes.
func (o *verdictOptions) writeReport(out *terminal.Printer, report *check.Report) error {
	failures := verdict.Write(report, out, o.format)
	for _, file := range o.files {
		if err := file.write(report); err != nil {
			failures = errors.Join(failures, fmt.Errorf("write the %s report: %w", file.format, err))
		}
	}
	return failures
}

// write creates or replaces the file, and creates its folder if need be.
func (f reportFile) write(report *check.Report) error {
	var text bytes.Buffer
	if err := verdict.Write(report, terminal.New(&text), f.format); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(f.path, text.Bytes(), 0o666)
}

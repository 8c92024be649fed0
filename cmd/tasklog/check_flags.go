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

// verdictOptions is what `check` and `run --check` share.
type verdictOptions struct {
	policy check.Policy
	format verdict.Format
	files  []reportFile
}

type reportFile struct {
	format verdict.Format
	path   string
}

func (o *verdictOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	addChoices(cmd, &o.policy.FailOn, check.Problems(), "fail-on", "fail the check on these problems only")
	flags.Func("allow", "excuse tasks with these `words` in their title or command; 'stopped,ended:words' excuses only those problems", o.allow)
	flags.BoolVar(&o.policy.All, "all", false, "judge foreground and ambient tasks too")
	addChoice(cmd, &o.format, verdict.Formats(), "format", "print the verdict as")
	flags.Func("report", "also write the verdict to a file, given as `format=file`; repeat for several", o.addFile)
}

// given reports whether any of the flags was used.
func (o *verdictOptions) given() bool {
	return o.policy.FailOn != nil || o.policy.Allow != nil || o.policy.All || o.format != "" || o.files != nil
}

func (o *verdictOptions) allow(text string) error {
	allowance, err := check.ParseAllowance(text)
	o.policy.Allow = append(o.policy.Allow, allowance)
	return err
}

func (o *verdictOptions) addFile(text string) error {
	word, path, _ := strings.Cut(text, "=")
	if path == "" {
		return errors.New("give a format and a file, as in junit=tasks.xml")
	}
	file := reportFile{path: path}
	err := choiceFlag[verdict.Format]{&file.format, verdict.Formats()}.Set(word)
	o.files = append(o.files, file)
	return err
}

// write writes the report everywhere that it can.
func (o *verdictOptions) write(p *terminal.Printer, report *check.Report) error {
	err := verdict.Write(report, p, o.format)
	for _, file := range o.files {
		if failure := file.write(report); failure != nil {
			err = errors.Join(err, fmt.Errorf("write the %s report: %w", file.format, failure))
		}
	}
	return err
}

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

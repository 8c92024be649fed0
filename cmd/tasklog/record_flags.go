package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/ingest"
)

// The variables that stand for the flags of redaction. The first has one pattern on each line.
const (
	redactVariable      = "TASKLOG_REDACT"
	noRedactVariable    = "TASKLOG_NO_REDACT"
	omitContentVariable = "TASKLOG_OMIT_CONTENT"
)

// addRecordFlags adds the flags of every command that records. It takes the command's PreRunE, which adds
// what their variables say.
func addRecordFlags(cmd *cobra.Command, options *ingest.Options) {
	flags := cmd.Flags()
	flags.Var(labelsFlag{&options.Labels}, "label", "tag what is recorded; repeat for several")
	flags.StringArrayVar(&options.Redact, "redact", nil, "also redact what this regular `expression` matches; repeat for several ($"+redactVariable+")")
	flags.Bool("no-redact", false, "store well-known kinds of secret as they are ($"+noRedactVariable+")")
	flags.Bool("omit-content", false, "leave prompts and results out ($"+omitContentVariable+")")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := readRedaction(cmd, options); err != nil {
			return exitf(exitUsage, "%w", err)
		}
		return nil
	}
}

// readRedaction reads the flags together with their variables. The patterns of both add up.
func readRedaction(cmd *cobra.Command, options *ingest.Options) (err error) {
	lines := strings.FieldsFunc(os.Getenv(redactVariable), func(c rune) bool { return c == '\n' || c == '\r' })
	options.Redact = append(options.Redact, lines...)
	options.NoRedact, err = readSwitch(cmd, "no-redact", noRedactVariable)
	if err != nil {
		return err
	}
	options.OmitContent, err = readSwitch(cmd, "omit-content", omitContentVariable)
	return err
}

// readSwitch returns a boolean flag if it was given, and otherwise its variable.
func readSwitch(cmd *cobra.Command, flag, variable string) (bool, error) {
	value := os.Getenv(variable)
	if value == "" || cmd.Flags().Changed(flag) {
		return cmd.Flags().GetBool(flag)
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%s is %q, and must be 1 or 0", variable, value)
	}
	return on, nil
}

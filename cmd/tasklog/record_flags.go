package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/ingest"
)

// These environment variables stand for the redaction flags. The first has one pattern on each line.
const (
	redactVariable      = "TASKLOG_REDACT"
	noRedactVariable    = "TASKLOG_NO_REDACT"
	omitContentVariable = "TASKLOG_OMIT_CONTENT"
)

// addRecordFlags adds the flags of every command that records. It sets the command's PreRunE, which merges
// the environment variables into options, so the command must not set one of its own.
func addRecordFlags(cmd *cobra.Command, options *ingest.Options) {
	cmd.Flags().Var(labelsFlag{&options.Labels}, "label", "add this label to the recorded runs; repeat for several")
	addRedactionFlags(cmd, options)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := readRedaction(cmd, options); err != nil {
			return exitf(exitUsage, "%w", err)
		}
		return nil
	}
}

// addRedactionFlags adds the flags that readRedaction reads.
func addRedactionFlags(cmd *cobra.Command, options *ingest.Options) {
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Redact, "redact", nil,
		"also redact what this regular `expression` matches; repeat for several ($"+redactVariable+")")
	flags.Bool("no-redact", false, "do not redact well-known kinds of secret ($"+noRedactVariable+")")
	flags.Bool("omit-content", false, "leave prompts and results out ($"+omitContentVariable+")")
}

// readRedaction reads the redaction flags together with their variables. The patterns of both apply.
func readRedaction(cmd *cobra.Command, options *ingest.Options) (err error) {
	isLineEnd := func(r rune) bool { return r == '\n' || r == '\r' }
	patterns := strings.FieldsFunc(os.Getenv(redactVariable), isLineEnd)
	options.Redact = append(options.Redact, patterns...)
	options.NoRedact, err = boolFlagOrVariable(cmd, "no-redact", noRedactVariable)
	if err != nil {
		return err
	}
	options.OmitContent, err = boolFlagOrVariable(cmd, "omit-content", omitContentVariable)
	return err
}

// boolFlagOrVariable returns a flag's value if the flag was given, and otherwise that of its variable.
func boolFlagOrVariable(cmd *cobra.Command, flag, variable string) (bool, error) {
	text := os.Getenv(variable)
	if text == "" || cmd.Flags().Changed(flag) {
		return cmd.Flags().GetBool(flag)
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s is %q, and must be 1 or 0", variable, text)
	}
	return value, nil
}

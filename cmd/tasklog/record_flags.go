package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/record"
	"github.com/tasklog-dev/tasklog/internal/redact"
)

// The variables that stand for the flags of redaction. The first has one pattern on each line.
const (
	redactVariable      = "TASKLOG_REDACT"
	noRedactVariable    = "TASKLOG_NO_REDACT"
	omitContentVariable = "TASKLOG_OMIT_CONTENT"
)

// addRecordFlags adds the flags of every command that records. Before the command runs, they have
// set the labels and the redaction in options. It takes the command's PreRunE.
func (a *app) addRecordFlags(cmd *cobra.Command, options *record.Options) {
	flags := cmd.Flags()
	flags.Var(labelsFlag{&options.Opened.Labels}, "label", "tag what is recorded; repeat for several")
	flags.StringArray("redact", nil, "also redact what this regular `expression` matches; repeat for several ($"+redactVariable+")")
	flags.Bool("no-redact", false, "store well-known kinds of secret as they are ($"+noRedactVariable+")")
	flags.Bool("omit-content", false, "leave prompts and results out ($"+omitContentVariable+")")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		config, err := redactConfig(cmd)
		if err != nil {
			return exitf(exitUsage, "%w", err)
		}
		// In `run -- env API_KEY=… claude`, an argument is part of the recorded process's environment.
		config.Environ = slices.Concat(os.Environ(), redact.Assignments(args))
		redactor, err := redact.New(config)
		if err != nil {
			return exitf(exitUsage, "%w", err)
		}
		options.Redact, options.Opened.Labels = redactor.Frame, redactor.Labels(options.Opened.Labels)
		return nil
	}
}

// redactConfig reads the flags and their variables. The patterns of both add up.
func redactConfig(cmd *cobra.Command) (config redact.Config, err error) {
	config.Patterns, _ = cmd.Flags().GetStringArray("redact") // the flags are known to be there
	lines := strings.FieldsFunc(os.Getenv(redactVariable), func(c rune) bool { return c == '\n' || c == '\r' })
	config.Patterns = append(config.Patterns, lines...)
	if config.KeepSecrets, err = readSwitch(cmd, "no-redact", noRedactVariable); err != nil {
		return config, err
	}
	config.OmitContent, err = readSwitch(cmd, "omit-content", omitContentVariable)
	return config, err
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

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/ingest"
)

// These environment variables stand for the redaction flags. The first has one pattern on each line.
const (
	redactVariable      = "TASKLOG_REDACT"
	noRedactVariable    = "TASKLOG_NO_REDACT"
	omitContentVariable = "TASKLOG_OMIT_CONTENT"
)

// addRecordFlags adds the flags of every command that records. It sets the command's PreRunE, which merges
// the environment variables and the settings file into options, so the command must not set one of its own.
// A mistake in that file becomes the error of configure, because a wrapped program has to run all the same.
func (a *app) addRecordFlags(cmd *cobra.Command, options *ingest.Options) {
	cmd.Flags().Var(recordedLabelsFlag{labelsFlag{&options.Labels}, a.warn}, "label", "add this label to the recorded runs; repeat for several")
	addRedactionFlags(cmd, options)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		settings, _ := connect.FromEnvironment() // configure reports any error.
		file, _, err := config.Load(settings.Home)
		a.settingsFileErr = err
		if err := readRedaction(cmd, options, file.Options()); err != nil {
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

// readRedaction reads the redaction flags together with their variables. The patterns of both apply, and so do
// those of defaults, which also gives the value of a switch that neither sets.
func readRedaction(cmd *cobra.Command, options *ingest.Options, defaults ingest.Options) (err error) {
	options.Redact = slices.Concat(defaults.Redact, options.Redact, patternsInEnvironment())
	options.NoRedact, err = boolFlagOrVariable(cmd, "no-redact", noRedactVariable, defaults.NoRedact)
	if err != nil {
		return err
	}
	options.OmitContent, err = boolFlagOrVariable(cmd, "omit-content", omitContentVariable, defaults.OmitContent)
	return err
}

func patternsInEnvironment() []string {
	isLineEnd := func(r rune) bool { return r == '\n' || r == '\r' }
	return strings.FieldsFunc(os.Getenv(redactVariable), isLineEnd)
}

// boolFlagOrVariable returns a flag's value if the flag was given, and otherwise that of its variable, or else
// the default.
func boolFlagOrVariable(cmd *cobra.Command, flag, variable string, byDefault bool) (bool, error) {
	if cmd.Flags().Changed(flag) {
		return cmd.Flags().GetBool(flag)
	}
	text := os.Getenv(variable)
	if text == "" {
		return byDefault, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s is %q, and must be 1 or 0", variable, text)
	}
	return value, nil
}

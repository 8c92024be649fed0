package main

import (
	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/internal/record"
)

// addRecordFlags adds the flags of every command that records. Before the command runs, they have
// set the labels and the redaction in options.
func (a *app) addRecordFlags(cmd *cobra.Command, options *record.Options) {
	cmd.Flags().Var(labelsFlag{&options.Opened.Labels}, "label", "tag what is recorded; repeat for several")
}

package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/terminal"
	"github.com/tasklog-dev/tasklog/internal/audit/bundle"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// maxListedFlaws is how many flaws the text lists. JSON has them all.
const maxListedFlaws = 50

// verifyReport is what `verify --json` prints.
type verifyReport struct {
	OK bool `json:"ok"`
	// Digest is that of the bundle or the manifest.
	Digest string         `json:"digest,omitempty"`
	Runs   int            `json:"runs"`
	Events uint64         `json:"events"`
	Pruned int            `json:"pruned_runs,omitzero"`
	Flaws  []*bundle.Flaw `json:"flaws"`
	// Losses lists the runs that have lost events to damage, also if a repair has accounted for that.
	Losses []*bundle.Loss `json:"losses,omitempty"`
	// Repairs counts the repairs that the log has had.
	Repairs int `json:"repairs,omitzero"`

	// subject names what was verified, and sound says what holds if there are no flaws.
	subject, sound string
	needsRepair    bool
}

func (a *app) verifyCommand() *cobra.Command {
	var manifest, digest string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify [FILE|-]",
		Short: "Check that a bundle, or the log, is as it was written",
		Long: "Check that a bundle is as it was written, with no server. Without a file, check the log.\n" +
			"It exits 3, and says where, if anything was changed, removed, moved or cut off.\n" +
			"Hashes can be made anew, so only a digest or a manifest kept elsewhere shows a thorough forgery.",
		Example: `  tasklog verify release.tasklog --digest "$(cat release.digest)"
  tasklog verify
  tasklog verify --manifest heads.tasklog`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			digest = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(digest)), "sha256:")
			hasBundle, hasManifest := len(args) == 1, cmd.Flags().Changed("manifest")
			switch {
			case cmd.Flags().Changed("digest") && !isDigest(digest):
				return exitf(exitUsage, "a digest is 64 hex digits, with or without sha256: before them")
			case hasBundle && hasManifest:
				return exitf(exitUsage, "--manifest is held against the log, so name no other file")
			case !hasBundle && !hasManifest && digest != "":
				return exitf(exitUsage, "--digest needs a bundle or a --manifest")
			}
			report := &verifyReport{Flaws: []*bundle.Flaw{}}
			var err error
			switch {
			case hasBundle:
				_, err = a.verifyFile(args[0], digest, report)
			case hasManifest:
				err = a.verifyLogAgainst(cmd.Context(), manifest, digest, report)
			default:
				err = a.verifyLog(cmd.Context(), nil, report)
			}
			if err != nil {
				return err
			}
			return a.reportVerified(report, asJSON)
		},
	}
	cmd.Flags().StringVar(&digest, "digest", "", "require the file to have this `digest`, as export printed it")
	cmd.Flags().StringVar(&manifest, "manifest", "", "require the log to still hold the runs of this `file`, a manifest or a bundle")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func isDigest(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}

// verifyLogAgainst verifies a manifest and, if that is sound, holds the log against it.
func (a *app) verifyLogAgainst(ctx context.Context, path, digest string, report *verifyReport) error {
	heads, err := a.verifyFile(path, digest, report)
	if err != nil || len(report.Flaws) > 0 {
		return err
	}
	return a.verifyLog(ctx, heads, report)
}

func (a *app) verifyFile(path, digest string, report *verifyReport) ([]bundle.Head, error) {
	input := a.stdin
	report.subject = "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input, report.subject = file, path
	}
	summary, err := bundle.Read(input, nil)
	if flaw, ok := errors.AsType[*bundle.Flaw](err); ok {
		report.Flaws = append(report.Flaws, flaw)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	report.Digest, report.Runs, report.Events = summary.Digest, len(summary.Heads), summary.Events
	report.sound = fmt.Sprintf("%s, written %s.\n%s", describeBundle(summary), textfmt.Timestamp(summary.CreatedAt), summary.Digest)
	if digest != "" && summary.Digest != "sha256:"+digest {
		report.Flaws = append(report.Flaws, &bundle.Flaw{What: "its digest is " + summary.Digest + ", so it is another file, or was written anew"})
	}
	return summary.Heads, nil
}

func (a *app) verifyLog(ctx context.Context, manifest []bundle.Head, report *verifyReport) error {
	log, err := a.connectToLog(ctx)
	if err != nil {
		return err
	}
	audit, err := bundle.VerifyLog(ctx, log, manifest)
	if err != nil {
		return err
	}
	if audit.Unfinished > 0 {
		a.warn("the pruning of %s was interrupted; `tasklog prune` finishes it", textfmt.Count(audit.Unfinished, "run"))
	}
	report.Runs, report.Events, report.Pruned = audit.Runs, audit.Events, audit.Pruned
	report.Losses, report.Repairs, report.needsRepair = audit.Losses, audit.Repairs, audit.NeedsRepair()
	report.subject = "The log"
	report.Flaws = append(report.Flaws, audit.Flaws...)
	report.sound = textfmt.Count(audit.Events, "event") + " of " + textfmt.Count(audit.Runs, "run")
	if audit.Pruned > 0 {
		report.sound += ", and the records of " + textfmt.Count(audit.Pruned, "pruned run")
	}
	report.sound += "."
	if manifest != nil {
		report.sound += " It agrees with the manifest of " + textfmt.Count(len(manifest), "run") + "."
	}
	return nil
}

func (a *app) reportVerified(report *verifyReport, asJSON bool) error {
	var err, verdict error
	report.OK = len(report.Flaws) == 0
	if !report.OK {
		text := report.subject + " does not verify:" + listFlaws(report.Flaws)
		if report.needsRepair {
			text += "\n`tasklog repair` accounts for what is lost, and says how to bring it back."
		}
		verdict = exitf(exitCheck, "%s", text)
	}
	if asJSON {
		err = terminal.JSON(a.out, report)
	} else if report.OK {
		a.printVerified(report)
	}
	return cmp.Or(verdict, err)
}

func (a *app) printVerified(report *verifyReport) {
	if report.Repairs+len(report.Losses) == 0 {
		a.out.Printf("%s is intact: %s", report.subject, report.sound)
		return
	}
	a.out.Printf("%s verifies: %s It has lost events, and a repair has accounted for them.", report.subject, report.sound)
	if len(report.Losses) > 0 {
		a.printLosses(report.Losses)
	}
}

// listFlaws returns a line end and an indented line for each flaw.
func listFlaws(flaws []*bundle.Flaw) (text string) {
	for _, flaw := range flaws[:min(len(flaws), maxListedFlaws)] {
		text += "\n  " + textfmt.Clean(flaw.Error())
	}
	if more := len(flaws) - maxListedFlaws; more > 0 {
		text += fmt.Sprintf("\n  and %d more, which --json lists", more)
	}
	return text
}

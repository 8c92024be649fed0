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

// maxListedFlaws is how many flaws are listed as text. JSON has them all.
const maxListedFlaws = 50

const digestPrefix = "sha256:"

// verifyReport is what `verify --json` prints.
type verifyReport struct {
	OK bool `json:"ok"`
	// Digest is that of the bundle or the manifest.
	Digest string         `json:"digest,omitempty"`
	Runs   int            `json:"runs"`
	Events uint64         `json:"events"`
	Pruned int            `json:"pruned_runs,omitzero"`
	Flaws  []*bundle.Flaw `json:"flaws"`
	// Losses lists the runs that have lost events to damage, even if a repair has accounted for that.
	Losses []*bundle.Loss `json:"losses,omitempty"`
	// Repairs counts the repairs that the log has had.
	Repairs int `json:"repairs,omitzero"`

	// subject names what was verified.
	subject string
	// contents describes what the subject holds. It is printed only if there are no flaws.
	contents string
	// needsRepair is true if `tasklog repair` would deal with some of the flaws.
	needsRepair bool
}

func (a *app) verifyCommand() *cobra.Command {
	var manifest, digest string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify [FILE|-]",
		Short: "Check that a bundle, or the log, is as it was written",
		Long: "Check that a bundle is as it was written, which needs no server. Without a file, check the log.\n" +
			"If anything was changed, removed, moved or cut off, the command says where and exits 3.\n" +
			"A forger can recompute every hash, so only a digest or a manifest kept elsewhere reveals such a forgery.",
		Example: `  tasklog verify release.tasklog --digest "$(cat release.digest)"
  tasklog verify
  tasklog verify --manifest heads.tasklog`,
		Args: atMostOneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			digest = strings.ToLower(strings.TrimSpace(digest))
			digest = strings.TrimPrefix(digest, digestPrefix)
			hasBundle := len(args) == 1
			hasManifest := cmd.Flags().Changed("manifest")
			switch {
			case cmd.Flags().Changed("digest") && !isHexDigest(digest):
				return exitf(exitUsage, "a digest is 64 hex digits, with or without sha256: before them")
			case hasBundle && hasManifest:
				return exitf(exitUsage, "--manifest is compared with the log, so name no other file")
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

			report.OK = len(report.Flaws) == 0
			if asJSON {
				err = terminal.JSON(a.out, report)
			} else if report.OK {
				a.printVerified(report)
			}
			return cmp.Or(report.failure(), err)
		},
	}
	cmd.Flags().StringVar(&digest, "digest", "", "require the file to have this `digest`, as export printed it")
	cmd.Flags().StringVar(&manifest, "manifest", "", "require the log to still hold the runs of this `file`, a manifest or a bundle")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func isHexDigest(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}

// verifyLogAgainst verifies the manifest at path and, if that has no flaws, compares the log with it.
func (a *app) verifyLogAgainst(ctx context.Context, path, hexDigest string, report *verifyReport) error {
	heads, err := a.verifyFile(path, hexDigest, report)
	if err != nil || len(report.Flaws) > 0 {
		return err
	}
	return a.verifyLog(ctx, heads, report)
}

// verifyFile verifies a bundle or a manifest, and returns the heads of its runs. Unless hexDigest is empty,
// the file must have that digest. Flaws go into the report, and an error means that the file could not be read.
func (a *app) verifyFile(path, hexDigest string, report *verifyReport) ([]bundle.Head, error) {
	input := a.stdin
	report.subject = "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
		report.subject = path
	}
	summary, err := bundle.Read(input, nil)
	if flaw, ok := errors.AsType[*bundle.Flaw](err); ok {
		report.Flaws = append(report.Flaws, flaw)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	report.Digest = summary.Digest
	report.Runs = len(summary.Heads)
	report.Events = summary.Events
	report.contents = fmt.Sprintf("%s, written %s.\n%s", describeBundle(summary), textfmt.Timestamp(summary.CreatedAt), summary.Digest)
	if hexDigest != "" && summary.Digest != digestPrefix+hexDigest {
		flaw := &bundle.Flaw{What: "its digest is " + summary.Digest + ", so it is another file, or was written anew"}
		report.Flaws = append(report.Flaws, flaw)
	}
	return summary.Heads, nil
}

// verifyLog verifies the log and, unless manifest is nil, that the log still holds the manifest's runs.
// Flaws go into the report, and an error means that the log could not be read.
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

	report.Runs = audit.Runs
	report.Events = audit.Events
	report.Pruned = audit.Pruned
	report.Flaws = append(report.Flaws, audit.Flaws...)
	report.Losses = audit.Losses
	report.Repairs = audit.Repairs
	report.needsRepair = audit.NeedsRepair()
	report.subject = "The log"
	report.contents = textfmt.Count(audit.Events, "event") + " of " + textfmt.Count(audit.Runs, "run")
	if audit.Pruned > 0 {
		report.contents += ", and the records of " + textfmt.Count(audit.Pruned, "pruned run")
	}
	report.contents += "."
	if manifest != nil {
		report.contents += " It agrees with the manifest of " + textfmt.Count(len(manifest), "run") + "."
	}
	return nil
}

// printVerified prints a report that has no flaws.
func (a *app) printVerified(report *verifyReport) {
	neverDamaged := report.Repairs == 0 && len(report.Losses) == 0
	if neverDamaged {
		a.out.Printf("%s is intact: %s", report.subject, report.contents)
		return
	}
	a.out.Printf("%s verifies: %s It has lost events, and a repair has accounted for them.", report.subject, report.contents)
	if len(report.Losses) > 0 {
		a.printLosses(report.Losses)
	}
}

// failure returns the error that lists the report's flaws, or nil if it has none.
func (r *verifyReport) failure() error {
	if len(r.Flaws) == 0 {
		return nil
	}
	text := r.subject + " does not verify:" + listFlaws(r.Flaws)
	if r.needsRepair {
		text += "\n`tasklog repair` accounts for what is lost, and says how to bring it back."
	}
	return exitf(exitCheckFailed, "%s", text)
}

// listFlaws returns an indented line for each flaw. Each line starts with a line break, so that the list can
// follow a colon.
func listFlaws(flaws []*bundle.Flaw) string {
	var text string
	for _, flaw := range flaws[:min(len(flaws), maxListedFlaws)] {
		text += "\n  " + textfmt.Clean(flaw.Error())
	}
	if more := len(flaws) - maxListedFlaws; more > 0 {
		text += fmt.Sprintf("\n  and %d more, which --json lists", more)
	}
	return text
}

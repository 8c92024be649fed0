package main

import (
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

func (b *bench) typicalRuns(count int) string {
	return b.runs(fmt.Sprint("typical-", count), count, (*generator).typicalRun)
}

// importAndRebuild compares an import with bare publishing, and a rebuild with a bare read of the log.
func (b *bench) importAndRebuild() {
	dir := b.frames
	if dir == "" {
		dir = b.typicalRuns(500)
	}
	msgs := bareMessages(dir)
	var imports, publishes, rebuilds, reads, lists samples
	var peak float64
	for range b.rounds {
		func() {
			_, js, remove := b.newBare()
			defer remove()
			publishes.measure(func() { publishBare(js, msgs, 500) })
		}()
		func() {
			h := b.newHome()
			defer h.remove()
			imports.measure(func() { peak = h.ingest(dir) })
			js := h.connect()
			defer js.Conn().Close()
			for range 2 {
				reads.measure(func() { readBare(js) })
				rebuilds.measure(func() { h.run("rebuild") })
			}
			for range 10 {
				lists.measure(func() { h.run("ls") })
			}
		}()
	}
	reportRate(fmt.Sprintf("import %d frames", len(msgs)), len(msgs), imports, publishes, 0.65)
	reportRate("rebuild", len(msgs), rebuilds, reads, 0.45)
	reportValue("warm ls", milliseconds(lists.median()), 50, "ms")

	// A tenth of the input should take a tenth of the time, and about as much memory.
	var tenth samples
	var tenthPeak float64
	for range b.rounds {
		h := b.newHome()
		small := b.typicalRuns(50)
		tenth.measure(func() { tenthPeak = h.ingest(small) })
		h.remove()
	}
	reportTime("import, against a tenth of the input", imports, tenth, 11)
	row{
		what: "  the importer's memory",
		ours: fmt.Sprintf("%.0f MB", peak), baseline: fmt.Sprintf("%.0f MB", tenthPeak), ratio: formatRatio(peak / tenthPeak),
	}.print()
}

func sizeOf(dir string) (size int64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += must(entry.Info()).Size()
		}
		return err
	}))
	return size
}

// trees compares the import of one very large workflow with that of as many bytes of typical runs.
func (b *bench) trees() {
	large := b.runs("large-workflow", 1, (*generator).largeWorkflow)
	perRun := sizeOf(b.typicalRuns(50)) / 50
	small := b.typicalRuns(int(sizeOf(large) / perRun))
	var ours, baseline samples
	measureImport := func(side *samples, dir string) {
		h := b.newHome()
		side.measure(func() { h.ingest(dir) })
		h.remove()
	}
	for range b.rounds {
		measureImport(&baseline, small)
		measureImport(&ours, large)
	}
	reportTime(fmt.Sprintf("%d MB as trees of 1,000 agents", sizeOf(large)/1e6), ours, baseline, 1)
}

// backfill compares the import of Claude Code's transcripts with ccusage's scan of them. It also times the
// bare publishing of the messages that the import stored, which no import can beat.
func (b *bench) backfill() {
	config := b.transcripts
	if config == "" {
		config = b.input("transcripts", 1000, (*generator).sessionOnDisk)
	}
	var cold, again, scans, publishes samples
	var stored int
	for range b.rounds {
		func() {
			h := b.newStoppedHome()
			defer h.remove()
			if b.ccusage != "" {
				scan := exec.Command(b.ccusage, "claude", "daily", "--offline", "--json")
				scan.Env = []string{"HOME=" + h.dir, "CLAUDE_CONFIG_DIR=" + config}
				scans.measure(func() { output(scan) })
			}
			cold.measure(func() { h.run("ingest", config) })
			again.measure(func() { h.run("ingest", config) })
			msgs := h.storedMessages()
			_, js, remove := b.newBare()
			defer remove()
			publishes.measure(func() { publishBare(js, msgs, stream.MaxBatch) })
			stored = len(msgs)
		}()
	}
	what := fmt.Sprintf("backfill %d MB of transcripts", sizeOf(config)/1e6)
	whatBare := fmt.Sprintf("  bare publishing of its %d messages", stored)
	if b.ccusage == "" {
		reportValue(what, milliseconds(cold.median()), noMark, "ms")
		reportValue("  again, with nothing new", milliseconds(again.median()), noMark, "ms")
		reportValue(whatBare, milliseconds(publishes.median()), noMark, "ms")
		return
	}
	reportTime(what, cold, scans, 2)
	reportTime("  again, with nothing new", again, scans, 0.2)
	reportTime(whatBare, publishes, scans, noMark)
}

// passThrough compares `tasklog run` with cat, as each passes on a gigabyte of frames that are not stored.
func (b *bench) passThrough() {
	dir := b.runs("conversation", 1, (*generator).conversation)
	file := filepath.Join(dir, "000000.jsonl")
	copies := int(1e9/sizeOf(dir)) + 1
	producer := append([]string{"cat"}, slices.Repeat([]string{file}, copies)...)
	h := b.newHome()
	defer h.remove()
	drain := func(cmd *exec.Cmd) (peak func() float64) {
		out := must(cmd.StdoutPipe())
		check(cmd.Start())
		peak = watchMemory(cmd)
		// The wrappers hide ReadFrom and WriteTo, with which the copy would not use this buffer.
		must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{out}, make([]byte, 128<<10)))
		check(cmd.Wait())
		return peak
	}
	var ours, baseline samples
	var peak float64
	for range b.rounds {
		baseline.measure(func() { drain(exec.Command("sh", append([]string{"-c", `"$@" | cat`, "sh"}, producer...)...)) })
		cmd := h.command(append([]string{"run", "--"}, producer...)...)
		var roundPeak func() float64
		ours.measure(func() { roundPeak = drain(cmd) })
		peak = max(peak, roundPeak())
	}
	reportTime("run around 1 GB of other frames", ours, baseline, 2)
	reportValue("  its memory", peak, 64, "MB")
}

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
	return b.runs(fmt.Sprint("typical-", count), count, (*author).typicalRun)
}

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
			publishes.time(func() { publishBare(js, msgs, 500) })
		}()
		func() {
			h := b.newHome()
			defer h.remove()
			imports.time(func() { peak = h.ingest(dir) })
			js := h.connect()
			defer js.Conn().Close()
			for range 2 {
				reads.time(func() { readBare(js) })
				rebuilds.time(func() { h.run("rebuild") })
			}
			for range 10 {
				lists.time(func() { h.run("ls") })
			}
		}()
	}
	reportRate(fmt.Sprintf("import %d frames", len(msgs)), len(msgs), imports, publishes, 0.65)
	reportRate("rebuild", len(msgs), rebuilds, reads, 0.40)
	reportLimit("warm ls", lists.median().Seconds()*1000, 50, "ms")

	// A tenth of the input should take a tenth of the time, and about as much memory.
	var tenth samples
	var tenthPeak float64
	for range b.rounds {
		h := b.newHome()
		small := b.typicalRuns(50)
		tenth.time(func() { tenthPeak = h.ingest(small) })
		h.remove()
	}
	reportTime("import, against a tenth of the input", imports, tenth, 11)
	row("  the importer's memory", fmt.Sprintf("%.0f MB", peak), fmt.Sprintf("%.0f MB", tenthPeak), fmt.Sprintf("%.2f", peak/tenthPeak), "", true)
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

func (b *bench) trees() {
	large := b.runs("large-workflow", 1, (*author).largeWorkflow)
	perRun := sizeOf(b.typicalRuns(50)) / 50
	small := b.typicalRuns(int(sizeOf(large) / perRun))
	var ours, baseline samples
	for range b.rounds {
		for _, side := range []struct {
			*samples
			dir string
		}{{&baseline, small}, {&ours, large}} {
			h := b.newHome()
			side.time(func() { h.ingest(side.dir) })
			h.remove()
		}
	}
	reportTime(fmt.Sprintf("%d MB as trees of 1,000 agents", sizeOf(large)/1e6), ours, baseline, 1)
}

func (b *bench) backfill() {
	config := b.transcripts
	if config == "" {
		config = b.input("transcripts", 1000, (*author).sessionOnDisk)
	}
	var cold, again, scans, floors samples
	var stored int
	for range b.rounds {
		func() {
			h := b.coldHome()
			defer h.remove()
			if b.ccusage != "" {
				scan := exec.Command(b.ccusage, "claude", "daily", "--offline", "--json")
				scan.Env = []string{"HOME=" + h.dir, "CLAUDE_CONFIG_DIR=" + config}
				scans.time(func() { output(scan) })
			}
			cold.time(func() { h.run("ingest", config) })
			again.time(func() { h.run("ingest", config) })
			msgs := h.storedMessages()
			_, js, remove := b.newBare()
			defer remove()
			floors.time(func() { publishBare(js, msgs, stream.PrivateMaxBatch) })
			stored = len(msgs)
		}()
	}
	what := fmt.Sprintf("backfill %d MB of transcripts", sizeOf(config)/1e6)
	floor := fmt.Sprintf("  bare publishing of its %d messages", stored)
	if b.ccusage == "" {
		reportLimit(what, cold.median().Seconds()*1000, 0, "ms")
		reportLimit("  again, with nothing new", again.median().Seconds()*1000, 0, "ms")
		reportLimit(floor, floors.median().Seconds()*1000, 0, "ms")
		return
	}
	reportTime(what, cold, scans, 1)
	reportTime("  again, with nothing new", again, scans, 0.2)
	reportTime(floor, floors, scans, 0)
}

// passThrough times a gigabyte on its way from one process through another to this one.
func (b *bench) passThrough() {
	dir := b.runs("conversation", 1, (*author).conversation)
	producer := append([]string{"cat"}, slices.Repeat([]string{filepath.Join(dir, "000000.jsonl")}, int(1e9/sizeOf(dir))+1)...)
	h := b.newHome()
	defer h.remove()
	drain := func(cmd *exec.Cmd) (peak func() float64) {
		out := must(cmd.StdoutPipe())
		check(cmd.Start())
		peak = watchMemory(cmd)
		// Hiding the methods of both makes the copy use this buffer.
		must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{out}, make([]byte, 128<<10)))
		check(cmd.Wait())
		return peak
	}
	var ours, baseline samples
	var peak float64
	for range b.rounds {
		baseline.time(func() { drain(exec.Command("sh", append([]string{"-c", `"$@" | cat`, "sh"}, producer...)...)) })
		cmd := h.command(append([]string{"run", "--"}, producer...)...)
		var held func() float64
		ours.time(func() { held = drain(cmd) })
		peak = max(peak, held())
	}
	reportTime("run around 1 GB of other frames", ours, baseline, 2)
	reportLimit("  its memory", peak, 64, "MB")
}

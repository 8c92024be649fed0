package bundle

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// events returns two runs, interleaved, with an event of the service and data that is not plain JSON.
func events() (all []tasklog.Event) {
	var positions [2]eventlog.Position
	for i, data := range []string{`{}`, `{}`, `{"a":"<é>"}`, "{ \"spaced\":\n\"\\u0041\xff\"}", `{}`, `not JSON`} {
		run := eventlog.Run{Session: "s 1", ID: fmt.Sprintf("%016x", i%2)}
		e := eventlog.NewEvent(run, tasklog.EventFrame, []byte(data))
		if i == 4 {
			e.Type = tasklog.EventTick
			e.Chain = eventlog.Chain("", &e)
		} else {
			eventlog.Link(&positions[i%2], &e, eventlog.Input{Position: uint64(i), Digest: "d"})
		}
		all = append(all, e)
	}
	return all
}

// write makes a bundle with the right sums and heads, as someone could who had altered its events.
func write(header Header, all []tasklog.Event) []byte {
	var file bytes.Buffer
	var c chainChecker
	w := newWriter(&file)
	_ = w.writeLine(line{Header: header})
	for i := range all {
		_ = c.add(&all[i])
		_ = w.writeEvent(&all[i])
	}
	_ = w.finish(&Summary{Events: uint64(len(all)), Heads: c.heads})
	return file.Bytes()
}

func flawIn(t *testing.T, file []byte) *Flaw {
	t.Helper()
	_, err := Read(bytes.NewReader(file), nil)
	flaw, ok := errors.AsType[*Flaw](err)
	if !ok {
		t.Fatalf("got %v, want a flaw in\n%s", err, file)
	}
	return flaw
}

func TestEventsComeBackWhole(t *testing.T) {
	want := events()
	file := write(Header{Format: plainFormat}, want)
	var got []string
	summary, err := Read(bytes.NewReader(file), func(e *tasklog.Event) error {
		got = append(got, fmt.Sprint(*e))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for i := range want {
		if got[i] != fmt.Sprint(want[i]) {
			t.Errorf("got %s\nwant %v", got[i], want[i])
		}
	}
	if digest := fmt.Sprintf("sha256:%x", sha256.Sum256(file)); summary.Digest != digest {
		t.Errorf("the digest is %s, and the file's SHA-256 is %s", summary.Digest, digest)
	}
}

// Every byte and every line is tried, so this needs no seed.
func TestNoSingleChangeVerifies(t *testing.T) {
	file := write(Header{Format: plainFormat}, events())
	lines := slices.Collect(bytes.Lines(file))
	foundAt := func(changed []byte, want int) {
		t.Helper()
		if flaw := flawIn(t, changed); flaw.Line != want {
			t.Fatalf("got %q, want line %d of\n%s", flaw, want, changed)
		}
	}
	for i, b := range file {
		line := 1 + bytes.Count(file[:i], []byte("\n"))
		for _, instead := range [][]byte{{b ^ 1}, {b ^ 0x20}, {}, {' ', b}} {
			foundAt(slices.Concat(file[:i], instead, file[i+1:]), line)
		}
		_ = flawIn(t, file[:i])
	}
	for i, moved := range lines {
		rest := slices.Delete(slices.Clone(lines), i, i+1)
		foundAt(bytes.Join(rest, nil), min(i+1, len(rest)))
		for j := range lines {
			if j != i {
				foundAt(bytes.Join(slices.Insert(slices.Clone(rest), j, moved), nil), min(i, j)+1)
			}
			_ = flawIn(t, bytes.Join(slices.Insert(slices.Clone(lines), j+1, moved), nil))
		}
	}
}

func TestFlawsNameTheirCause(t *testing.T) {
	file := write(Header{Format: plainFormat}, events())
	// With its sums made anew, a changed event is still caught by its chain or refused as unfit to store.
	resummed := func(i int, rechain bool, change func(*tasklog.Event)) []byte {
		all := events()
		change(&all[i])
		if rechain {
			all[i].Chain = eventlog.Chain("", &all[i])
		}
		return write(Header{Format: plainFormat}, all)
	}
	for want, changed := range map[string][]byte{
		"CRLF":                   bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")),
		"byte order mark":        slices.Concat([]byte("\ufeff"), file),
		"blank line":             slices.Concat(file, []byte("\n")),
		"after the end":          slices.Concat(file, file),
		"is empty":               nil,
		"event 2 was changed":    resummed(2, false, func(e *tasklog.Event) { e.Task = "other" }),
		"tick event was changed": resummed(4, false, func(e *tasklog.Event) { e.Ordinal++ }),
		"not an event":           resummed(0, true, func(e *tasklog.Event) { e.Dialect = "a\r\nHeader: b" }),
		"does not belong":        resummed(4, true, func(e *tasklog.Event) { e.Type = tasklog.EventErased }),
		"before the run's first": resummed(4, true, func(e *tasklog.Event) { e.Session = "another" }),
	} {
		if flaw := flawIn(t, changed); !strings.Contains(flaw.What, want) {
			t.Errorf("got %q, want %q", flaw, want)
		}
	}
	if _, err := Read(bytes.NewReader(write(Header{Format: lossFormat + 1}, nil)), nil); !errors.Is(err, errNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
}

// FuzzRead also corrects the sums of its input, so as to reach the checks behind them.
func FuzzRead(f *testing.F) {
	f.Add(write(Header{Format: plainFormat}, events()))
	f.Add(write(Header{Format: plainFormat, ManifestOnly: true}, nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		var corrected []byte
		hash := newFileHash()
		for text := range bytes.Lines(file) {
			body := text[:max(len(text)-sumSuffixSize, 0)]
			corrected = append(append(corrected, body...), hash.addLine(body)...)
		}
		if _, err := Read(bytes.NewReader(file), nil); err == nil && !bytes.Equal(file, corrected) {
			t.Fatal("a file with a wrong sum verifies")
		}
		var all []tasklog.Event
		summary, err := Read(bytes.NewReader(corrected), func(e *tasklog.Event) error {
			all = append(all, *e)
			return nil
		})
		if err != nil || summary.ManifestOnly {
			return
		}
		if again, err := Read(bytes.NewReader(write(summary.Header, all)), nil); err != nil || !slices.Equal(again.Heads, summary.Heads) {
			t.Fatalf("its events do not make the same bundle again: %v", err)
		}
	})
}

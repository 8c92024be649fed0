package eventlog_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

func TestEscape(t *testing.T) {
	for id, want := range map[string]string{
		"b1-A_z": "b1-A_z", "": "_", "_": "%5F", "a.b": "a%2Eb", "*": "%2A", "> x\r\n": "%3E%20x%0D%0A", "é%": "%C3%A9%25",
	} {
		token := eventlog.Escape(id)
		if back, err := eventlog.Unescape(token); token != want || back != id || err != nil {
			t.Errorf("%q is escaped as %q, want %q, and comes back as %q (%v)", id, token, want, back, err)
		}
	}
}

var sample = tasklog.Event{
	ID: "01MAPRAZ4PV360W93FA8W8PAEZ", Type: tasklog.EventFrame, Session: "s.1", Run: "00112233aabbccdd", Task: "b 1",
	Ordinal: 2, Time: time.Date(2026, 1, 2, 3, 4, 5, 60e6, time.UTC), Dialect: "claude-stream", Live: true, Redacted: true,
	InputPosition: 1, InputDigest: "d", Data: []byte(`{"a":"bc"}`),
}

// The format must never change. The hash was worked out from its description in docs/formats.md.
func TestFormatOne(t *testing.T) {
	e := sample
	e.Chain = eventlog.Chain("p", &e)
	msg := eventlog.Encode(&e, 1000)[0]
	if want := "tasklog.append.15.s%2E1.00112233aabbccdd.b%201"; msg.Subject != want {
		t.Errorf("subject %s, want %s", msg.Subject, want)
	}
	want := map[string][]string{
		"Tasklog-Type": {"frame"},
		"Tasklog-Event": {"1 01MAPRAZ4PV360W93FA8W8PAEZ 2 2026-01-02T03:04:05.060Z claude-stream live,redacted 1 d " +
			"3210422f5386e59ed86ab0f2e0aacf9fdfaf4ae891ca3162afb8225a8788138f"},
	}
	if diff := cmp.Diff(want, map[string][]string(msg.Header)); diff != "" {
		t.Error(diff)
	}
}

// stored returns an event's messages as the stream would hold them.
func stored(e *tasklog.Event, partSize int) (msgs []stream.Message) {
	for _, msg := range eventlog.Encode(e, partSize) {
		msgs = append(msgs, stream.Message{Subject: strings.Replace(msg.Subject, "append", "frames", 1), Header: msg.Header, Data: msg.Data})
	}
	return msgs
}

func assemble(msgs []stream.Message) (events []tasklog.Event, foreign int) {
	var assembler eventlog.Assembler
	for i := range msgs {
		if e, err := assembler.Add(&msgs[i]); err != nil {
			foreign++
		} else if e != nil {
			events = append(events, *e)
		}
	}
	return events, foreign
}

func TestPartsMakeOneEvent(t *testing.T) {
	for partSize := 1; partSize <= len(sample.Data)+1; partSize++ {
		got, _ := assemble(stored(&sample, partSize))
		if diff := cmp.Diff([]tasklog.Event{sample}, got); diff != "" {
			t.Errorf("in parts of %d: %s", partSize, diff)
		}
	}
}

func TestIncompletePartsMakeNoEvent(t *testing.T) {
	whole := stored(&sample, 4)
	for lost := range whole {
		rest := slices.Delete(slices.Clone(whole), lost, lost+1)
		if got, foreign := assemble(rest); len(got)+foreign > 0 {
			t.Errorf("without part %d: got %+v and %d foreign messages", lost+1, got, foreign)
		}
		// A recorder sends all parts again after a torn batch.
		got, _ := assemble(slices.Concat(whole[:lost], whole))
		if diff := cmp.Diff([]tasklog.Event{sample}, got); diff != "" {
			t.Errorf("after %d stray parts: %s", lost, diff)
		}
	}
}

func TestMalformedMessagesAreNotTakenForEvents(t *testing.T) {
	reword := func(from, to string) func([]stream.Message) []stream.Message {
		return func(m []stream.Message) []stream.Message {
			m[2].Header.Set("Tasklog-Event", strings.Replace(m[2].Header.Get("Tasklog-Event"), from, to, 1))
			return m
		}
	}
	for name, damage := range map[string]func([]stream.Message) []stream.Message{
		"another format":    reword("1 ", "2 "),
		"no time":           reword("2026-01-02T03:04:05.060Z", "-"),
		"a word too few":    reword(" d ", " "),
		"a word too many":   reword(" d ", " d d "),
		"no envelope":       func(m []stream.Message) []stream.Message { m[2].Header.Del("Tasklog-Event"); return m },
		"a recorder's tick": func(m []stream.Message) []stream.Message { m[2].Header.Set("Tasklog-Type", "tick"); return m },
	} {
		got, _ := assemble(damage(stored(&sample, 4)))
		if len(got) != 1 || got[0].Type != "" || got[0].Ordinal != 0 || got[0].Run != sample.Run {
			t.Errorf("%s: got %+v, want one unreadable event of the run", name, got)
		}
	}
	msg := stored(&sample, 100)[0]
	for _, subject := range []string{"tasklog.frames.x", msg.Subject + ".more", strings.Replace(msg.Subject, "%2E", "%2e", 1)} {
		msg.Subject = subject
		if got, foreign := assemble([]stream.Message{msg}); foreign != 1 {
			t.Errorf("%s: got %+v", subject, got)
		}
	}
}

package logtest

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Events returns what an import of text would store. It needs no server.
func Events(t testing.TB, text string, options ingest.Options) []tasklog.Event {
	t.Helper()
	var events []tasklog.Event
	for e, err := range ingest.Decode(strings.NewReader(text), options) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}

// OpenStoppable records text as one open run whose opening event says that its recorder can stop tasks.
// No recorder is running, so the test itself must answer any request to stop one.
func (l *Log) OpenStoppable(text string) eventlog.Run {
	l.t.Helper()
	return l.OpenWith(stored.Opened{Source: tasklog.SourceClaudeCode, CanStop: true}, text)
}

// OpenAs records text as one open run from any source, which its tasks then have too.
func (l *Log) OpenAs(source tasklog.Source, text string) eventlog.Run {
	l.t.Helper()
	return l.OpenWith(stored.Opened{Source: source}, text)
}

// OpenWith records text as one open run, with opened in place of its own opening event.
func (l *Log) OpenWith(opened stored.Opened, text string) eventlog.Run {
	l.t.Helper()
	events := Events(l.t, text, ingest.Options{KeepOpen: true})
	events[0].Data = codec.MustMarshal(opened)
	var position eventlog.Position
	var msgs []*nats.Msg
	for i := range events {
		e := &events[i]
		eventlog.Link(&position, e, stored.InputOf(e))
		msgs = append(msgs, eventlog.Encode(e, stream.MaxData(l.JS.Conn()))...)
	}
	if _, err := stream.Commit(l.t.Context(), l.JS, msgs); err != nil {
		l.t.Fatal(err)
	}
	return eventlog.RunOf(&events[0])
}

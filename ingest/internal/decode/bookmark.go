package decode

import (
	"cmp"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Bookmark is how far a decoder has come in one of its input's runs.
type Bookmark struct {
	eventlog.Run
	Input eventlog.Input `json:"input,omitzero"`
	// Key tells the run from the others of its input; see runKey. If it is empty, the session is the key.
	Key string `json:"key,omitempty"`
}

// Bookmarks returns a bookmark for each run in the decoder's tally.
func (d *Decoder) Bookmarks() []Bookmark {
	var bookmarks []Bookmark
	for _, recording := range d.Tally.Recordings {
		bookmarks = append(bookmarks, Bookmark{Run: recording.Run, Input: d.runs[recording.Key].input, Key: recording.Key})
	}
	return bookmarks
}

// Resume makes a new decoder continue the runs, positions and digests of the one that gave the bookmarks.
// The new decoder must have [Options.Dialect] set.
func (d *Decoder) Resume(bookmarks []Bookmark) {
	for _, bookmark := range bookmarks {
		run := &runState{
			Recording: d.options.newRecording(bookmark.Run, d.options.Dialect.Source, d.isLive()),
			input:     bookmark.Input,
		}
		run.Key = cmp.Or(bookmark.Key, bookmark.Session)
		d.runs[run.Key] = run
		d.current = run
		d.listRunOnce(run)
	}
}

// Abandon closes a run whose input is gone or has been rewritten, at whatever position the log has for it.
func Abandon(sink appender.Sink, run eventlog.Run) error {
	closed := eventlog.NewEvent(run, tasklog.EventRunClosed, codec.MustMarshal(stored.Closed{}))
	return sink.Put(appender.Step{
		Recording: appender.NewRecording(run, stored.Opened{}, false),
		Events:    []tasklog.Event{closed},
		Last:      true,
		Snapshot:  true, // A snapshot step takes its position from the log.
	})
}

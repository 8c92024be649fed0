package claude

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"slices"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/claude"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// snapshots keeps, in one run for a session's whole folder, the latest state of what changes in place.
// So a backfill stores one frame for a subagent's progress, and a follower one for each change it sees.
type snapshots struct {
	decoder *decode.Decoder
	origin  string
	// latest holds each task's snapshot, and finals the size and time of each final file that was read.
	latest map[string]*snapshot
	finals map[string][2]int64
}

type snapshot struct {
	source.Kept
	sum    [sha256.Size]byte
	stored bool
}

func newSnapshots(sink appender.Sink, options decode.Options, session string) *snapshots {
	options.Dialect, options.Opened.Input = claude.Snapshots, session+"/"
	return &snapshots{decode.NewDecoder(sink, options), session, map[string]*snapshot{}, map[string][2]int64{}}
}

func (s *snapshots) note(kept source.Kept) {
	sum := sha256.Sum256([]byte(kept.Cut.JSON()))
	if before := s.latest[kept.Task]; kept.Task != "" && (before == nil || before.sum != sum) {
		s.latest[kept.Task] = &snapshot{Kept: kept, sum: sum}
	}
}

// readFinal passes over a file that is half written, because that will change.
func (s *snapshots) readFinal(f file) error {
	version := [2]int64{f.Size, f.Modified}
	if s.finals[f.name] == version {
		return nil
	} else if f.Size > frames.MaxSize {
		return frames.ErrTooLong
	}
	data, err := os.ReadFile(f.Path)
	if err != nil {
		return err
	}
	s.finals[f.name] = version
	if object, err := wire.Parse(data); err == nil {
		s.note(claude.FinalFile(object))
	}
	return nil
}

// store records the snapshots that have changed. One waits until a transcript has told of its task.
func (s *snapshots) store(homes map[string]string) error {
	byHome := map[string][]*snapshot{}
	for _, task := range slices.Sorted(maps.Keys(s.latest)) {
		if home := homes[task]; home != "" {
			byHome[home] = append(byHome[home], s.latest[task])
		}
	}
	for home, all := range byHome {
		var changed []source.Kept
		digest := sha256.New()
		for _, one := range all {
			if digest.Write(one.sum[:]); !one.stored {
				changed, one.stored = append(changed, one.Kept), true
			}
		}
		if err := s.decoder.Snapshot(home, s.origin, hex.EncodeToString(digest.Sum(nil)), changed); err != nil {
			return err
		}
	}
	return nil
}

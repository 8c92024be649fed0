package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// moment is a step of a session, with its time if that is known.
type moment struct {
	Step uint64    `json:"step"`
	At   time.Time `json:"at,omitzero"`
}

// compare orders two moments by time if both have one, because two recordings of a session may be
// imported in any order. Otherwise it orders them by step.
func (m moment) compare(other moment) int {
	if m.At.IsZero() || other.At.IsZero() {
		return cmp.Compare(m.Step, other.Step)
	}
	return cmp.Or(m.At.Compare(other.At), cmp.Compare(m.Step, other.Step))
}

func (s *Session) momentOf(event currentEvent) moment {
	return moment{Step: s.state.Step, At: event.at}
}

// maxOpenTurns bounds a run's OpenTurns, because some dialects never report the end of a turn.
const maxOpenTurns = 64

// applyTurn tracks the start of the user's last turn, which the session's current list depends on
// (rule 10). Some dialects reveal whose turn it was only at its end, so each end is paired with the
// oldest start that has had none.
func (s *Session) applyTurn(event currentEvent, turn source.Turn) {
	state := &event.run.state
	switch turn {
	case source.TurnBegan, source.UserTurnBegan:
		start := s.momentOf(event)
		state.PastStartup = true
		if len(state.OpenTurns) == maxOpenTurns {
			state.OpenTurns = slices.Delete(state.OpenTurns, 0, 1)
		}
		state.OpenTurns = append(state.OpenTurns, start)
		if turn == source.UserTurnBegan {
			s.advanceUserTurn(start)
		}
	case source.UserTurnEnded, source.OtherTurnEnded:
		if len(state.OpenTurns) == 0 {
			return
		}
		start := state.OpenTurns[0]
		state.OpenTurns = slices.Delete(state.OpenTurns, 0, 1)
		if turn == source.UserTurnEnded {
			s.advanceUserTurn(start)
		}
	}
}

// advanceUserTurn records the start of a turn of the user's, unless a later one is known.
func (s *Session) advanceUserTurn(start moment) {
	if start.compare(s.state.UserTurn) > 0 {
		s.state.UserTurn = start
	}
}

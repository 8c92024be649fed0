package httpapi

import (
	"context"
	"encoding/json"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

// maxEventBytes ends a page of events early, since one frame or view can be megabytes.
const maxEventBytes = 8 << 20

type eventsInput struct {
	params.Named
	After    uint64 `query:"after" doc:"Skip the events up to this seq."`
	Limit    int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	Views    bool   `query:"views" doc:"Add the task's view as it stood after each event."`
	OmitData bool   `query:"omit_data" doc:"Leave out the frames."`
}

type eventList struct {
	Events []taskEvent `json:"events"`
	Next   uint64      `json:"next,omitzero" doc:"The after of the page that follows, if there is one."`
}

type taskEvent struct {
	// Data takes the place of the event's own, so that it can be left out.
	Data json.RawMessage `json:"data,omitzero" doc:"The frame, or the details of another type of event."`
	tasklog.Event
	At     time.Time      `json:"at,omitzero" doc:"When it happened, as nearly as the run's frames tell."`
	Status tasklog.Status `json:"status,omitempty" doc:"The task's status after the event."`
	Tokens *int64         `json:"tokens,omitempty" doc:"The task's tokens after the event."`
	View   *tasklog.Task  `json:"view,omitempty"`
}

func (s *server) addEvents(described huma.API) {
	handle(s, described, huma.Operation{
		OperationID: "listTaskEvents", Path: "/v1/tasks/{id}/events", Summary: "List a task's events, in order",
		Description: "They include those of its run that changed it, such as the inventory that dropped it.",
	}, s.listEvents)
}

func (s *server) listEvents(ctx context.Context, in *eventsInput) (list eventList, _ error) {
	size := 0
	for step, err := range s.client.History(ctx, in.ID, api.HistoryOptions{After: in.After}) {
		if err != nil {
			return list, err
		}
		if n := len(list.Events); n == in.Limit || size > maxEventBytes {
			list.Next = list.Events[n-1].Seq
			break
		}
		e := taskEvent{Event: step.Event, At: step.At}
		e.Event.Data = nil
		if !in.OmitData {
			e.Data = step.Event.Data
		}
		if step.Task != nil {
			e.Status, e.Tokens = step.Task.Status, step.Task.Usage.Tokens
		}
		if in.Views {
			e.View = step.Task
			size += len(codec.MustMarshal(e.View))
		}
		size += len(e.Data)
		list.Events = append(list.Events, e)
	}
	return list, nil
}

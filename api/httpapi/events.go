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

// maxEventPageBytes is the size after which a page of events ends early, since one frame or view can be megabytes.
const maxEventPageBytes = 8 << 20

type eventsInput struct {
	params.PathID
	After    uint64 `query:"after" doc:"Skip the events up to the one with this seq. If the task has none, skip those stored up to it."`
	Limit    int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	Views    bool   `query:"views" doc:"Add the task's view as it stood after each event."`
	OmitData bool   `query:"omit_data" doc:"Leave out the frames."`
}

type eventList struct {
	Events []taskEvent `json:"events"`
	Next   uint64      `json:"next,omitzero" doc:"The after of the page that follows, if there is one."`
}

type taskEvent struct {
	// Data shadows the event's own field, so that it can be left out.
	Data json.RawMessage `json:"data,omitzero" doc:"The frame, or the details of another type of event."`
	tasklog.Event
	At           time.Time      `json:"at,omitzero" doc:"When it happened, as nearly as the run's frames tell."`
	Status       tasklog.Status `json:"status,omitempty" doc:"The task's status after the event."`
	Tokens       *int64         `json:"tokens,omitempty" doc:"The task's tokens after the event."`
	FailedAgents int            `json:"failed_agents,omitzero" doc:"How many of a workflow's agents stood as failed after the event."`
	View         *tasklog.Task  `json:"view,omitempty"`
}

func (s *server) addEventsRoute(router huma.API) {
	addJSONRoute(s, router, huma.Operation{
		OperationID: "listTaskEvents",
		Path:        "/v1/tasks/{id}/events",
		Summary:     "List a task's events, in order",
		Description: "They include those of its run that changed it, such as the inventory that dropped it. " +
			"The order is that of the agent's work, so seq need not rise.",
	}, s.listEvents)
}

// listEvents returns a page of a task's history. It sets Next only once it has seen that another event follows.
func (s *server) listEvents(ctx context.Context, in *eventsInput) (eventList, error) {
	var list eventList
	pageBytes := 0
	for entry, err := range s.client.History(ctx, in.ID, api.HistoryOptions{After: in.After}) {
		if err != nil {
			return list, err
		}
		isFull := len(list.Events) == in.Limit || pageBytes > maxEventPageBytes
		if isFull {
			list.Next = list.Events[len(list.Events)-1].Seq
			break
		}

		event := taskEvent{Event: entry.Event, At: entry.At}
		event.Event.Data = nil
		if !in.OmitData {
			event.Data = entry.Event.Data
			pageBytes += len(event.Data)
		}
		if entry.Task != nil {
			event.Status = entry.Task.Status
			event.Tokens = entry.Task.Usage.Tokens
			event.FailedAgents = entry.Task.Workflow.FailedAgents()
		}
		if in.Views {
			event.View = entry.Task
			pageBytes += len(codec.MustMarshal(event.View))
		}
		list.Events = append(list.Events, event)
	}
	return list, nil
}

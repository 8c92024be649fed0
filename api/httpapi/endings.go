package httpapi

import (
	"context"
	"fmt"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

type endingsInput struct {
	params.TaskSelection
	After string `query:"after" doc:"The next of the reply before. Without it, the list starts at the log's first ending."`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
	Wait  bool   `query:"wait" doc:"Hold the reply back until there is an ending, for up to 5 seconds."`
}

// endingPage is a [tasklog.EndingList] whose position can be put in a query as it is.
type endingPage struct {
	Endings []tasklog.TaskEnding `json:"endings"`
	Next    string               `json:"next" doc:"The position after this list, which stays valid across rebuilds."`
	More    bool                 `json:"more" doc:"Whether further endings are ready."`
	Note    string               `json:"note,omitempty"`
}

func (s *server) addEndingsRoute(router huma.API) {
	addJSONRoute(s, router, huma.Operation{
		OperationID: "listEndings",
		Path:        "/v1/endings",
		Summary:     "List the lives that have settled, in that order",
		Description: "A caller that keeps each next sees every ending once. The status applies to the ending, and not to the task as it is now.",
	}, s.listEndings)
}

func (s *server) listEndings(ctx context.Context, in *endingsInput) (*endingPage, error) {
	filter, err := in.Filter()
	if err != nil {
		return nil, err
	}
	after, err := parseEndingKey(in.After)
	if err != nil {
		return nil, err
	}
	list, err := s.client.Endings(ctx, filter, api.EndingsOptions{After: after, Limit: in.Limit, Wait: in.Wait})
	if err != nil {
		return nil, err
	}
	return &endingPage{Endings: list.Endings, Next: formatEndingKey(list.Next), More: list.More, Note: list.Note}, nil
}

// A key is written as its sequence and, if it has a task, its life and that task.
const endingKeyFormat = "%d-%d-%s"

func formatEndingKey(key tasklog.EndingKey) string {
	if key.Task == "" {
		return strconv.FormatUint(key.Seq, 10)
	}
	return fmt.Sprintf(endingKeyFormat, key.Seq, key.Life, key.Task)
}

// parseEndingKey returns the zero key for an empty text.
func parseEndingKey(text string) (key tasklog.EndingKey, err error) {
	_, _ = fmt.Sscanf(text, endingKeyFormat, &key.Seq, &key.Life, &key.Task) // The comparison below finds any mistake.
	if text != "" && formatEndingKey(key) != text {
		return key, protocol.ErrInvalid.Withf("after: %.60q is not the next of a list of endings", text)
	}
	return key, nil
}

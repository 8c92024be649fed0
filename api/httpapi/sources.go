package httpapi

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog/internal/protocol"
)

type sourcesInput struct {
	Prefix string `query:"prefix" doc:"The start of a source's name."`
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

func (s *server) addSourcesRoute(router huma.API) {
	addJSONRoute(s, router, huma.Operation{
		OperationID: "listSources",
		Path:        "/v1/sources",
		Summary:     "List the sources that have a task or a run, from the one with the most tasks",
	}, s.listSources)
}

func (s *server) listSources(ctx context.Context, in *sourcesInput) (protocol.SourceList, error) {
	return protocol.Sources.CallRetrying(ctx, s.js.Conn(), protocol.SourcesRequest{Prefix: in.Prefix, Limit: in.Limit})
}

package api_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestAServiceThatIgnoresAFilterIsRefused(t *testing.T) {
	t.Parallel()
	js := logtest.NewBare(t).JS
	// The first release answers without a header, whatever the request holds.
	if _, err := js.Conn().Subscribe("tasklog.query.*", func(msg *nats.Msg) { _ = msg.Respond([]byte("{}")) }); err != nil {
		t.Fatal(err)
	}
	client := api.New(js)
	ctx := t.Context()
	if _, err := client.List(ctx, tasklog.Filter{Text: "x"}, api.ListOptions{}); err != nil {
		t.Errorf("a filter of the first release gives %v", err)
	}
	for _, filter := range []tasklog.Filter{{Folder: []string{"/src"}}, {Commit: "3f"}, {Branch: "main"}, {User: "ana"}} {
		errs := map[string]error{}
		_, errs["list"] = client.List(ctx, filter, api.ListOptions{})
		_, errs["runs"] = client.Runs(ctx, tasklog.RunFilter{Folder: filter.Folder, Commit: filter.Commit, Branch: filter.Branch, User: filter.User}, api.ListOptions{})
		_, errs["stats"] = client.Stats(ctx, filter, api.StatsOptions{})
		_, errs["endings"] = client.Endings(ctx, filter, api.EndingsOptions{})
		for _, errs["watch"] = range client.Watch(ctx, filter, "") {
			break
		}
		for method, err := range errs {
			if !errors.Is(err, api.ErrInvalid) {
				t.Errorf("%s with %+v gives %v", method, filter, err)
			}
		}
	}
}

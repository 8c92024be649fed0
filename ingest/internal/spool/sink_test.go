package spool

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
)

func TestCloseSaysWhereUndeliveredStepsAre(t *testing.T) {
	unreachable := func(ctx context.Context) (jetstream.JetStream, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for _, c := range []struct {
		name   string
		spools Dir
		want   error
		lost   bool
	}{
		{name: "in a spool", spools: Dir{Path: t.TempDir(), Limit: 1 << 20}, want: ErrSpooled},
		{name: "only in memory", want: ErrUndelivered, lost: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			sink := NewSink(t.Context(), SinkConfig{Connect: unreachable, Spools: c.spools})
			for _, step := range stepsOf(t, agenttest.Frames("s", threeShells)) {
				if err := sink.Put(step); err != nil {
					t.Fatal(err)
				}
			}
			if err := sink.Close(0); !errors.Is(err, c.want) || sink.Lost() != c.lost {
				t.Errorf("Close returned %v, and Lost %v", err, sink.Lost())
			}
		})
	}
}

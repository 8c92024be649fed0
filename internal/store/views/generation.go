// Package views stores the fold's records on NATS, one stream for each generation.
//
// The layout is not promised: a release that changes it raises the fold's version, and the views
// are rebuilt from the log.
package views

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/store/control"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

const (
	// Serving is the generation that readers use. It is zero until the first one is built.
	Serving = control.Key[Generation]("generation")
	// Switched is the subject of a hint that Serving has changed.
	Switched = "tasklog.switched"

	// StreamPrefix starts the name of every generation's stream.
	StreamPrefix = "TASKLOG_VIEWS_"
)

// Generation is one complete set of views.
type Generation struct {
	Number int `json:"number"`
	// Name is the number with a random suffix, so that it is never used twice, even after a restore.
	Name    string    `json:"name"`
	Fold    int       `json:"fold_version"`
	BuiltAt time.Time `json:"built_at"`
	// Reason says why the generation was built, if nobody asked for it.
	Reason string `json:"reason,omitempty"`
}

// Next returns a new generation to follow g.
func (g Generation) Next(foldVersion int) Generation {
	name := fmt.Sprintf("%d_%s", g.Number+1, strings.ToLower(rand.Text()[:6]))
	return Generation{Number: g.Number + 1, Name: name, Fold: foldVersion}
}

// Store is the stream of one generation. It is safe for concurrent use.
type Store struct {
	*stream.Handle
	prefix string
}

// Open returns the store of the generation with a name. It makes no request.
func Open(js jetstream.JetStream, name string) Store {
	return Store{&stream.Handle{JS: js, Name: StreamPrefix + name}, "tasklog.views." + name + "."}
}

// Create makes the store's stream.
func (s Store) Create(ctx context.Context, replicas int) error {
	_, err := stream.Ensure(ctx, s.JS, jetstream.StreamConfig{
		Name:               s.Name,
		Description:        "tasklog: one generation of views, which can be rebuilt from the log",
		Subjects:           []string{s.prefix + ">"},
		MaxMsgsPerSubject:  1,
		Replicas:           replicas,
		AllowAtomicPublish: true,
		Duplicates:         100 * time.Millisecond,
	})
	return err
}

// Delete removes the store's stream, if it is there.
func (s Store) Delete(ctx context.Context) error {
	if err := s.JS.DeleteStream(ctx, s.Name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete stream %s: %w", s.Name, err)
	}
	return nil
}

// Others returns the names of the generations that have a stream, but for one.
func Others(ctx context.Context, js jetstream.JetStream, name string) ([]string, error) {
	var others []string
	streams := js.StreamNames(ctx, jetstream.WithStreamListSubject("tasklog.views.>"))
	for streamName := range streams.Name() {
		if other, ours := strings.CutPrefix(streamName, StreamPrefix); ours && other != name {
			others = append(others, other)
		}
	}
	return others, streams.Err()
}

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
	// Serving points to the generation that readers use. Its value is zero until the first one is built.
	Serving = control.Key[Generation]("generation")
	// Switched is the subject of an empty message that says Serving has changed. Delivery is not promised.
	Switched = "tasklog.switched"

	// StreamPrefix starts the name of every generation's stream.
	StreamPrefix = "TASKLOG_VIEWS_"
)

// Generation is one complete set of views.
type Generation struct {
	// Number counts the generations from 1.
	Number int `json:"number"`
	// Name is the number with a random suffix, so that it is never used twice, even after a restore.
	Name string `json:"name"`
	// Fold is the version of the fold that made the views.
	Fold int `json:"fold_version"`
	// BuiltAt is when the generation began to serve.
	BuiltAt time.Time `json:"built_at"`
	// Reason says why the generation was built, if it was not a user who asked for it.
	Reason string `json:"reason,omitempty"`
}

// Next names a new generation to follow g. It makes no request.
func (g Generation) Next(foldVersion int) Generation {
	name := fmt.Sprintf("%d_%s", g.Number+1, strings.ToLower(rand.Text()[:6]))
	return Generation{Number: g.Number + 1, Name: name, Fold: foldVersion}
}

// Store is the stream of one generation. It is safe for concurrent use.
type Store struct {
	*stream.Handle
	// prefix starts every subject of the stream, and ends in a dot.
	prefix string
}

// Open returns the store of the generation with a name. It makes no request.
func Open(js jetstream.JetStream, name string) Store {
	return Store{
		Handle: &stream.Handle{JS: js, Name: StreamPrefix + name},
		prefix: "tasklog.views." + name + ".",
	}
}

// allSubjects returns a filter that matches every message of the store.
func (s Store) allSubjects() string { return s.prefix + ">" }

// Create creates the store's stream if it is missing.
func (s Store) Create(ctx context.Context, replicas int) error {
	_, err := stream.Ensure(ctx, s.JS, jetstream.StreamConfig{
		Name:               s.Name,
		Description:        "tasklog: one generation of views, which can be rebuilt from the log",
		Subjects:           []string{s.allSubjects()},
		MaxMsgsPerSubject:  1,
		Replicas:           replicas,
		AllowAtomicPublish: true,
		Duplicates:         100 * time.Millisecond,
	})
	return err
}

// Delete removes the store's stream, if it exists.
func (s Store) Delete(ctx context.Context) error {
	err := s.JS.DeleteStream(ctx, s.Name)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete stream %s: %w", s.Name, err)
	}
	return nil
}

// OtherGenerations returns the names of all generations that have a stream, apart from the one named except.
func OtherGenerations(ctx context.Context, js jetstream.JetStream, except string) ([]string, error) {
	var others []string
	streams := js.StreamNames(ctx, jetstream.WithStreamListSubject("tasklog.views.>"))
	for streamName := range streams.Name() {
		name, isGeneration := strings.CutPrefix(streamName, StreamPrefix)
		if isGeneration && name != except {
			others = append(others, name)
		}
	}
	return others, streams.Err()
}

package stream_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// newStream creates a stream on the subjects "test.>", and stores one message on each of subjects.
func newStream(t *testing.T, js jetstream.JetStream, subjects ...string) *stream.Handle {
	t.Helper()
	config := jetstream.StreamConfig{Name: "TEST", Subjects: []string{"test.>"}, AllowAtomicPublish: true}
	if _, err := stream.Ensure(t.Context(), js, config); err != nil {
		t.Fatal(err)
	}
	if len(subjects) > 0 {
		if _, err := stream.Commit(t.Context(), js, messagesOn(subjects...)); err != nil {
			t.Fatal(err)
		}
	}
	return &stream.Handle{JS: js, Name: config.Name}
}

func messagesOn(subjects ...string) []*nats.Msg {
	var msgs []*nats.Msg
	for _, subject := range subjects {
		msgs = append(msgs, nats.NewMsg(subject))
	}
	return msgs
}

// connectWith restarts a server with other options, and returns a new connection to it.
func connectWith(log *logtest.Log, change func(*server.Options)) jetstream.JetStream {
	log.Stop()
	change(&log.Options)
	log.Start()
	return log.Connect()
}

func TestGuardedCommit(t *testing.T) {
	t.Parallel()
	type guard struct {
		index  int
		filter string
		seq    uint64
	}
	tests := []struct {
		name     string
		subjects []string
		guards   []guard
		conflict bool
	}{
		{"one message, current guard", []string{"test.a.1"}, []guard{{0, "test.a.*", 2}}, false},
		{"one message, stale guard", []string{"test.a.1"}, []guard{{0, "test.a.*", 1}}, true},
		{"zero on a new subject", []string{"test.c.1"}, []guard{{0, "test.c.*", 0}}, false},
		{"zero on a used subject", []string{"test.a.3"}, []guard{{0, "test.a.*", 0}}, true},
		{"batch, current guards", []string{"test.a.1", "test.b.1"}, []guard{{0, "test.a.*", 2}, {1, "test.b.*", 3}}, false},
		{"batch, second guard stale", []string{"test.a.1", "test.b.1"}, []guard{{0, "test.a.*", 2}, {1, "test.b.*", 2}}, true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			handle := newStream(t, logtest.NewBare(t).JS, "test.a.1", "test.a.2", "test.b.1")
			msgs := messagesOn(test.subjects...)
			for _, guard := range test.guards {
				stream.Expect(msgs[guard.index], guard.filter, guard.seq)
			}
			last, err := stream.Commit(t.Context(), handle.JS, msgs)

			wantLast := uint64(3)
			if test.conflict {
				if !errors.Is(err, stream.ErrConflict) {
					t.Errorf("got %v, want a conflict", err)
				}
			} else {
				wantLast += uint64(len(msgs))
				if err != nil || last != wantLast {
					t.Errorf("got sequence %d and %v, want %d", last, err, wantLast)
				}
			}
			if state, err := handle.State(t.Context()); err != nil || state.LastSeq != wantLast {
				t.Errorf("the stream ends at %d (%v), want %d", state.LastSeq, err, wantLast)
			}
		})
	}
}

func TestGuardedSeqStoresNothing(t *testing.T) {
	t.Parallel()
	handle := newStream(t, logtest.NewBare(t).JS, "test.a.1", "test.a.2", "test.b.1")
	for prefix, want := range map[string]uint64{"test.a.": 2, "test.b.": 3, "test.c.": 0} {
		if got, err := stream.GuardedSeq(t.Context(), handle.JS, prefix+"x", prefix+"*"); err != nil || got != want {
			t.Errorf("%s*: got %d and %v, want %d", prefix, got, err, want)
		}
	}
	if state, err := handle.State(t.Context()); err != nil || state.Msgs != 3 {
		t.Errorf("the stream holds %d messages (%v), want 3", state.Msgs, err)
	}
}

func TestCommitLearnsTheServersBatchLimit(t *testing.T) {
	t.Parallel()
	js := connectWith(logtest.NewBare(t), func(options *server.Options) { options.JetStreamLimits.MaxBatchSize = 7 })
	newStream(t, js)
	subjects := slices.Repeat([]string{"test.a"}, 8)
	if _, err := stream.Commit(t.Context(), js, messagesOn(subjects...)); !stream.IsTransient(err) {
		t.Fatalf("a batch over the limit gave %v, want a transient error", err)
	}
	if got := stream.LimitsOf(js.Conn()).Messages; got != 7 {
		t.Errorf("the limit is %d messages, want 7", got)
	}
	if last, err := stream.Commit(t.Context(), js, messagesOn(subjects[:7]...)); err != nil || last != 7 {
		t.Errorf("a batch at the limit gave sequence %d and %v", last, err)
	}
}

func TestCommitLearnsOfAHigherBatchLimit(t *testing.T) {
	t.Parallel()
	for serverLimit, want := range map[int]int{0: stream.DefaultMaxBatch, 2500: 2500, 9000: stream.MaxBatch} {
		js := connectWith(logtest.NewBare(t), func(options *server.Options) { options.JetStreamLimits.MaxBatchSize = serverLimit })
		handle := newStream(t, js)
		if _, err := stream.Commit(t.Context(), js, messagesOn(slices.Repeat([]string{"test.a"}, stream.DefaultMaxBatch)...)); err != nil {
			t.Fatal(err)
		}
		if got := stream.LimitsOf(js.Conn()).Messages; got != want {
			t.Errorf("a server with a limit of %d gets batches of %d messages, want %d", serverLimit, got, want)
		}
		if state, err := handle.State(t.Context()); err != nil || state.Msgs != stream.DefaultMaxBatch {
			t.Errorf("the stream holds %d messages (%v), want only the batch", state.Msgs, err)
		}
	}
}

func TestLimitsOf(t *testing.T) {
	t.Parallel()
	const kib, mib = 1 << 10, 1 << 20
	tests := []struct {
		name   string
		change func(*server.Options)
		want   stream.Limits
	}{
		{"small payloads", func(o *server.Options) { o.MaxPayload = 64 * kib }, stream.Limits{Messages: stream.DefaultMaxBatch, Bytes: mib, MaxData: 60 * kib}},
		{"large payloads", func(o *server.Options) { o.MaxPayload = 8 * mib }, stream.Limits{Messages: stream.DefaultMaxBatch, Bytes: mib, MaxData: mib - 4*kib}},
	}
	for _, test := range tests {
		js := connectWith(logtest.NewBare(t), test.change)
		if got := stream.LimitsOf(js.Conn()); got != test.want {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
}

func TestReadDeliversInOrder(t *testing.T) {
	t.Parallel()
	handle := newStream(t, logtest.NewBare(t).JS, "test.a", "test.b", "test.a", "test.b", "test.a")
	tests := []struct {
		filter string
		from   uint64
		want   []uint64
	}{
		{"", 0, []uint64{1, 2, 3, 4, 5}},
		{"", 4, []uint64{4, 5}},
		{"test.a", 2, []uint64{3, 5}},
		{"test.c", 1, nil},
	}
	for _, test := range tests {
		reader, err := stream.Read(t.Context(), handle.JS, handle.Name, test.filter, test.from)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range test.want {
			if msg, err := reader.NextWithin(time.Minute); err != nil || msg.Seq != want {
				t.Errorf("%q from %d: got message %d and %v, want %d", test.filter, test.from, msg.Seq, err, want)
			}
		}
		if msg, err := reader.NextInTransit(); !errors.Is(err, stream.ErrIdle) {
			t.Errorf("%q from %d: got message %d and %v past the end", test.filter, test.from, msg.Seq, err)
		}
		reader.Close()
	}
}

func TestReadDeliversMoreThanItsBufferHolds(t *testing.T) {
	t.Parallel()
	handle := newStream(t, logtest.NewBare(t).JS)
	reader, err := stream.Read(t.Context(), handle.JS, handle.Name, "", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	const count = 12
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 2*stream.BatchBytes/count) }
	for i := range count {
		if _, err := stream.Commit(t.Context(), handle.JS, []*nats.Msg{{Subject: "test.a", Data: payload(i)}}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range count {
		if msg, err := reader.NextWithin(time.Minute); err != nil || !bytes.Equal(msg.Data, payload(i)) {
			t.Fatalf("message %d came with sequence %d and %v, or with other data", i+1, msg.Seq, err)
		}
	}
}

func TestReaderFailsRatherThanResumes(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	handle := newStream(t, log.JS)
	reader, err := stream.Read(t.Context(), handle.JS, handle.Name, "", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	newStream(t, connectWith(log, func(*server.Options) {}), "test.a")
	if _, err := reader.NextWithin(time.Minute); !stream.IsTransient(err) || errors.Is(err, stream.ErrIdle) {
		t.Errorf("after a restart, got %v, want a transient failure", err)
	}
}

func TestNextReadableSkipsDamage(t *testing.T) {
	t.Parallel()
	log := logtest.NewBare(t)
	handle := newStream(t, log.JS)
	msgs := messagesOn(slices.Repeat([]string{"test.a"}, 20)...)
	for _, msg := range msgs[3:13] { // sequences 4 to 13
		msg.Data = []byte("doomed")
	}
	if _, err := stream.Commit(t.Context(), handle.JS, msgs); err != nil {
		t.Fatal(err)
	}
	handle.JS = connectWith(log, func(options *server.Options) {
		blocks, err := filepath.Glob(filepath.Join(options.StoreDir, "jetstream", "*", "streams", "TEST", "msgs", "*.blk"))
		if err != nil || len(blocks) != 1 {
			t.Fatalf("found blocks %v and %v, want one", blocks, err)
		}
		data, err := os.ReadFile(blocks[0])
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(blocks[0], bytes.ReplaceAll(data, []byte("doomed"), []byte("broken")), 0o600); err != nil {
			t.Fatal(err)
		}
	})

	tests := []struct{ after, until, want uint64 }{
		{0, 20, 1}, {2, 20, 3}, {3, 20, 14}, {9, 20, 14}, {3, 14, 14}, {3, 13, 0}, {3, 4, 0}, {19, 20, 20}, {20, 20, 0}, {20, 99, 0},
	}
	for _, test := range tests {
		if got, err := handle.NextReadable(t.Context(), "test.>", test.after, test.until); err != nil || got != test.want {
			t.Errorf("after %d, until %d: got %d and %v, want %d", test.after, test.until, got, err, test.want)
		}
	}
}

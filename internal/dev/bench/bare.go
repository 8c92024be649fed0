package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// serveBare runs a NATS server with the daemon's settings and nothing else. It prints its address
// once it is ready, and stops when its input ends.
func serveBare(store string) {
	s := must(server.NewServer(daemon.ServerOptions(store)))
	s.Start()
	s.ReadyForConnections(time.Hour)
	fmt.Println(s.ClientURL())
	must(io.Copy(io.Discard, os.Stdin))
	s.Shutdown()
	s.WaitForShutdown()
}

// startBare runs a bare server on a store, as a process of its own.
func startBare(store string) (url string, stop func()) {
	cmd := exec.Command(must(os.Executable()), "-bare-server", store)
	input := must(cmd.StdinPipe())
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	line, _, err := bufio.NewReader(out).ReadLine()
	check(err)
	return string(line), func() {
		input.Close()
		check(cmd.Wait())
	}
}

// newBare starts a bare server on a new store, and creates the log's stream. remove stops it and deletes the store.
func (b *bench) newBare() (url string, js jetstream.JetStream, remove func()) {
	store := must(os.MkdirTemp(b.dir, "bare"))
	url, stop := startBare(store)
	js = connect(url)
	must(js.CreateStream(context.Background(), eventlog.Config(1)))
	return url, js, func() {
		js.Conn().Close()
		stop()
		check(os.RemoveAll(store))
	}
}

// bareMessages returns the frames in a folder's files, on subjects like the log's, with no envelope.
func bareMessages(dir string) (msgs []*nats.Msg) {
	for i, entry := range must(os.ReadDir(dir)) {
		for line := range bytes.Lines(must(os.ReadFile(filepath.Join(dir, entry.Name())))) {
			session := wire.Peek(line, "session_id")
			task := eventlog.Escape(wire.Peek(line, "task_id"))
			subject := fmt.Sprintf("tasklog.append.%d.%s.%016x.%s", i%16, session, i, task)
			msgs = append(msgs, &nats.Msg{Subject: subject, Data: bytes.TrimSpace(line)})
		}
	}
	return msgs
}

// storedMessages returns the events and the views in a store, ready to be published to a bare log.
func (h home) storedMessages() (msgs []*nats.Msg) {
	js := h.connect()
	defer js.Conn().Close()
	for info := range js.ListStreams(context.Background()).Info() {
		messages := consume(js, info.Config.Name)
		for range info.State.Msgs {
			msg := must(messages.Next())
			maps.DeleteFunc(msg.Headers(), func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
			msgs = append(msgs, &nats.Msg{Subject: "tasklog.append." + msg.Subject(), Header: msg.Headers(), Data: msg.Data()})
		}
		messages.Stop()
	}
	return msgs
}

// publishBare stores messages in guarded atomic batches of a size, one at a time.
func publishBare(js jetstream.JetStream, msgs []*nats.Msg, size int) {
	var last uint64
	for batch := range slices.Chunk(msgs, size) {
		batch[0].Header = nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(last, 10)}}
		last = must(jetstreamext.PublishMsgBatch(context.Background(), js, batch)).Sequence
	}
}

// consume returns a stream's messages from the start, through the client's ordered consumer.
func consume(js jetstream.JetStream, stream string) jetstream.MessagesContext {
	config := jetstream.OrderedConsumerConfig{InactiveThreshold: 5 * time.Second}
	return must(must(js.OrderedConsumer(context.Background(), stream, config)).Messages())
}

// readBare reads the log to its end.
func readBare(js jetstream.JetStream) {
	messages := consume(js, eventlog.Stream)
	defer messages.Stop()
	for range must(js.Stream(context.Background(), eventlog.Stream)).CachedInfo().State.Msgs {
		must(messages.Next())
	}
}

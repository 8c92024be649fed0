package storedir

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// store is a real server's folder, with a log of numbered messages in three blocks.
type store struct {
	t          *testing.T
	dir        Dir
	quarantine string
}

const (
	messageCount = 100
	messageSize  = 200_000
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func payload(seq uint64) []byte {
	word := fmt.Appendf(nil, "<message %d>", seq)
	return bytes.Repeat(word, messageSize/len(word))
}

func newStore(t *testing.T, compression jetstream.StoreCompression) *store {
	s := &store{t: t, dir: Dir(t.TempDir()), quarantine: filepath.Join(t.TempDir(), "quarantine")}
	s.serve(func(log eventlog.Log) {
		config := eventlog.Config(1)
		config.Compression = compression
		must(log.JS.CreateStream(t.Context(), config))
		for seq := range uint64(messageCount) {
			s.publish(log, seq+1)
		}
	})
	return s
}

func (s *store) publish(log eventlog.Log, number uint64) (seq uint64) {
	msg := &nats.Msg{Subject: "tasklog.append.x", Header: nats.Header{"A": {"b"}}, Data: payload(number)}
	return must(log.JS.PublishMsg(s.t.Context(), msg)).Sequence
}

// serve runs a server on the store for as long as use takes.
func (s *store) serve(use func(eventlog.Log)) {
	srv := must(server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: string(s.dir), NoSigs: true, NoLog: true}))
	srv.Start()
	defer srv.WaitForShutdown()
	defer srv.Shutdown()
	nc := must(nats.Connect("", nats.InProcessServer(srv)))
	defer nc.Close()
	use(eventlog.Open(must(jetstream.New(nc))))
}

func (s *store) repair() {
	s.t.Helper()
	if err := s.dir.Repair(RepairConfig{QuarantineDir: s.quarantine, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *store) blocks() []block { return must(s.dir.stream(eventlog.Stream).blocks()) }

// missing returns the sequences that the server cannot give back as they were written.
func (s *store) missing() (seqs []uint64) {
	s.serve(func(log eventlog.Log) {
		for seq := uint64(1); seq <= messageCount; seq++ {
			msg, err := log.At(s.t.Context(), seq)
			if err != nil && !errors.Is(err, stream.ErrNotFound) {
				s.t.Fatal(err)
			}
			if !bytes.Equal(msg.Data, payload(seq)) {
				seqs = append(seqs, seq)
			}
		}
	})
	return seqs
}

func (s *store) edit(path string, change func([]byte) []byte) {
	if err := os.WriteFile(path, change(must(os.ReadFile(path))), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// flipBit flips the lowest bit of a file's byte. A negative offset counts from the end.
func (s *store) flipBit(path string, offset int) {
	s.edit(path, func(data []byte) []byte {
		if offset < 0 {
			offset += len(data)
		}
		data[offset] ^= 1
		return data
	})
}

func TestAFlippedBitCostsOneRecord(t *testing.T) {
	t.Parallel()
	s := newStore(t, jetstream.NoCompression)
	b := s.blocks()[1]
	c, _, _ := b.read(new(bytes.Buffer))
	whole := slices.Concat(c.records[:3]...)
	first, second := len(c.records[0]), len(c.records[1])
	// The second record is damaged in each of its first 64 bytes, which hold every field before the data,
	// and in each byte of its checksum.
	for at := range 64 + checksumSize {
		if at >= 64 {
			at += second - 64 - checksumSize
		}
		data := slices.Clone(whole)
		data[first+at] ^= 1 << (at % 8)
		got := parseBlock(data, b.checksum())
		if len(got.records) != 2 || len(got.unreadable) != 1 || !bytes.Equal(got.unreadable[0].bytes, data[first:first+second]) {
			t.Fatalf("a flip in byte %d leaves %d records and %d unreadable spans", at, len(got.records), len(got.unreadable))
		}
	}

	s.flipBit(b.path(), first)
	if found := must(s.dir.FindDamage(t.Context())); found != b.path() {
		t.Errorf("the damage was found in %q", found)
	}
	s.repair()
	if got, want := s.missing(), []uint64{c.records[1].seq()}; !slices.Equal(got, want) {
		t.Errorf("messages %v are missing, want %v", got, want)
	}
	quarantined := must(filepath.Glob(filepath.Join(s.quarantine, "*")))
	if len(quarantined) != 1 || !bytes.Contains(must(os.ReadFile(quarantined[0])), payload(c.records[1].seq())) {
		t.Errorf("the lost record is not in %v", quarantined)
	}
	if found := must(s.dir.FindDamage(t.Context())); found != "" {
		t.Errorf("%s is still damaged", found)
	}
}

func TestTheSequenceOfADamagedLastRecordIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	s := newStore(t, jetstream.NoCompression)
	s.flipBit(s.blocks()[2].path(), -100)
	s.repair()
	s.serve(func(log eventlog.Log) {
		if seq := s.publish(log, 0); seq != messageCount+1 {
			t.Errorf("the next message has sequence %d", seq)
		}
	})
}

func TestDamagedSettingsCostNothing(t *testing.T) {
	t.Parallel()
	s := newStore(t, jetstream.NoCompression)
	for _, name := range []string{"meta.inf", "meta.sum"} {
		path := s.dir.stream(eventlog.Stream).path(name)
		for _, damage := range []func(){
			func() { s.flipBit(path, 5) },
			func() { _ = os.Remove(path) },
		} {
			damage()
			s.repair()
			if missing := s.missing(); missing != nil {
				t.Fatalf("after damage to %s, messages %v are missing", name, missing)
			}
		}
	}
}

// compressedStore returns a store as the first release left it after a crash: its last block is empty,
// and the one before that is compressed. It also returns the last sequence that is left.
func compressedStore(t *testing.T) (*store, uint64) {
	s := newStore(t, jetstream.S2Compression)
	blocks := s.blocks()
	c, compressed, _ := blocks[1].read(new(bytes.Buffer))
	if !compressed || len(c.unreadable) > 0 {
		t.Fatalf("block 2 is compressed: %v, and has %d unreadable spans", compressed, len(c.unreadable))
	}
	s.edit(blocks[2].path(), func([]byte) []byte { return nil })
	if err := blocks[2].stream.removeIndex(); err != nil {
		t.Fatal(err)
	}
	return s, highestSeq(c.records)
}

func TestCompressedBlocksSurviveAnEmptyLastBlock(t *testing.T) {
	t.Parallel()
	for name, repairFirst := range map[string]bool{"before NATS appends to them": true, "after NATS has appended to them": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, last := compressedStore(t)
			if repairFirst {
				s.repair()
			}
			s.serve(func(log eventlog.Log) {
				for seq := last + 1; seq <= messageCount; seq++ {
					s.publish(log, seq)
				}
				compression := must(log.Info(t.Context())).Config.Compression
				if repairFirst && compression != jetstream.NoCompression {
					t.Errorf("the log's compression is %s", compression)
				}
			})
			if !repairFirst {
				s.repair()
			}
			if missing := s.missing(); missing != nil {
				t.Errorf("messages %v are missing", missing)
			}
		})
	}
}

func TestDamageToACompressedBlockCostsOneChunk(t *testing.T) {
	t.Parallel()
	s, _ := compressedStore(t)
	b := s.blocks()[0]
	whole := must(os.ReadFile(b.path()))
	count := len(parseBlock(decompress(whole), b.checksum()).records)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 40 {
		// The first rounds damage each byte of the preamble and the S2 magic, and the rest a random byte.
		at := round
		if round >= 25 {
			at = random.IntN(len(whole))
		}
		data := slices.Clone(whole)
		data[at] ^= 1 << random.IntN(8)
		got := len(parseBlock(decompress(data), b.checksum()).records)
		const recordsPerChunk = 1<<20/messageSize + 2 // A chunk may hold a part of a record at each end.
		if !isCompressed(data) || count-got > recordsPerChunk {
			t.Errorf("a flip in byte %d leaves %d of %d records", at, got, count)
		}
	}
}

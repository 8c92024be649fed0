package eventlog

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Format is the version of the envelope, the subjects and the two hashes.
const Format = "1"

const (
	headerType = "Tasklog-Type"
	// headerEvent holds the rest of the envelope. A server scans and copies every header many times
	// over, so one for each field would cost an import a tenth of its speed.
	headerEvent = "Tasklog-Event"
	// HeaderPart marks one piece of a payload that is too large for a message, as "i/n" from 1.
	HeaderPart = "Tasklog-Part"
)

// The words of headerEvent, in order.
const (
	wordFormat = iota
	wordID
	wordOrdinal
	wordTime
	wordDialect
	wordFlags
	wordPosition
	wordDigest
	wordChain
	wordCount
)

// NoWord stands in a header for a field that is empty, so no field can have that value.
const NoWord = "-"

// timeLayout is RFC 3339 to the millisecond.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// NewEvent returns an event that was received now, and is not yet part of a chain.
func NewEvent(run Run, kind tasklog.EventType, data []byte) tasklog.Event {
	now := time.Now().UTC().Truncate(time.Millisecond)
	id := ulid.MustNew(ulid.Timestamp(now), ulid.DefaultEntropy())
	return tasklog.Event{ID: id.String(), Type: kind, Session: run.Session, Run: run.ID, Time: now, Data: data}
}

func wordsOf(e *tasklog.Event) [wordCount]string {
	var flags []string
	for i, set := range [...]bool{e.Live, e.Cut, e.Redacted} {
		if set {
			flags = append(flags, [...]string{"live", "cut", "redacted"}[i])
		}
	}
	return [...]string{
		wordFormat: Format, wordID: cmp.Or(e.ID, NoWord), wordOrdinal: strconv.FormatUint(e.Ordinal, 10),
		wordTime: e.Time.UTC().Format(timeLayout), wordDialect: cmp.Or(e.Dialect, NoWord), wordFlags: cmp.Or(strings.Join(flags, ","), NoWord),
		wordPosition: strconv.FormatUint(e.InputPosition, 10), wordDigest: cmp.Or(e.InputDigest, NoWord), wordChain: cmp.Or(e.Chain, NoWord),
	}
}

// Chain returns the chain of an event that follows one with the chain previous. For a run's first
// event, and for the service's, previous is empty. It covers every field but Seq.
func Chain(previous string, e *tasklog.Event) string {
	words := wordsOf(e)
	fields := append(make([]string, 0, 16), previous, string(e.Type), e.Session, e.Run, e.Task)
	head := make([]byte, 0, 512)
	for _, field := range append(fields, words[:wordChain]...) {
		head = append(append(strconv.AppendInt(head, int64(len(field)), 10), ':'), field...)
	}
	hash := sha256.New()
	hash.Write(head)
	hash.Write(e.Data)
	return hex.EncodeToString(hash.Sum(head[:0]))
}

// Encode returns the messages that store an event: one, or several parts if its data exceeds room.
func Encode(e *tasklog.Event, room int) []*nats.Msg {
	subject, words := publishSubject(e), wordsOf(e)
	parts := max((len(e.Data)+room-1)/room, 1)
	msgs := make([]*nats.Msg, parts)
	for i := range msgs {
		header := nats.Header{headerType: {string(e.Type)}, headerEvent: {strings.Join(words[:], " ")}}
		if parts > 1 {
			header.Set(HeaderPart, fmt.Sprintf("%d/%d", i+1, parts))
		}
		msgs[i] = &nats.Msg{Subject: subject, Header: header, Data: e.Data[i*room : min((i+1)*room, len(e.Data))]}
	}
	return msgs
}

// errForeign marks a message in the log that belongs to no run.
var errForeign = errors.New("a message in the log is not an event")

// decode reads the event in a message, or in one of its parts. If the subject names a run but the
// envelope cannot be read, the event has no type and ordinal 0, and the fold counts it as unreadable.
func decode(msg *stream.Message) (tasklog.Event, error) {
	e := tasklog.Event{Seq: msg.Seq, Data: msg.Data}
	fromService, err := parseSubject(msg.Subject, &e)
	if err != nil {
		return e, fmt.Errorf("%w: %w", errForeign, err)
	}
	e.Type = tasklog.EventType(msg.Header.Get(headerType))
	if !readWords(msg.Header.Get(headerEvent), &e) || e.Type.FromService() != fromService {
		return unreadable(&e, msg), nil
	}
	return e, nil
}

// readWords undoes wordsOf, and reports whether the header is one of this format.
func readWords(header string, e *tasklog.Event) bool {
	var words [wordCount]string
	for i := range words {
		if words[i], header, _ = strings.Cut(header, " "); words[i] == "" {
			return false
		} else if words[i] == NoWord {
			words[i] = ""
		}
	}
	e.ID, e.Dialect, e.InputDigest, e.Chain = words[wordID], words[wordDialect], words[wordDigest], words[wordChain]
	for flag := range strings.SplitSeq(words[wordFlags], ",") {
		e.Live, e.Cut, e.Redacted = e.Live || flag == "live", e.Cut || flag == "cut", e.Redacted || flag == "redacted"
	}
	var errs [3]error
	e.Ordinal, errs[0] = strconv.ParseUint(words[wordOrdinal], 10, 64)
	e.InputPosition, errs[1] = strconv.ParseUint(words[wordPosition], 10, 64)
	e.Time, errs[2] = time.Parse(time.RFC3339, words[wordTime])
	e.Time = e.Time.UTC()
	return errors.Join(errs[:]...) == nil && words[wordFormat] == Format && header == "" && e.Time.Year() >= 1970 && e.Time.Year() <= 2200
}

func unreadable(e *tasklog.Event, msg *stream.Message) tasklog.Event {
	return tasklog.Event{Seq: e.Seq, Session: e.Session, Run: e.Run, Task: e.Task, Time: msg.Stored.UTC().Truncate(time.Millisecond), Data: []byte("{}")}
}

// ParsePart reads a [HeaderPart]. A message without one is part 1 of 1.
func ParsePart(header nats.Header) (i, n int) {
	if value := header.Get(HeaderPart); value != "" {
		if _, err := fmt.Sscanf(value, "%d/%d", &i, &n); err == nil {
			return i, n
		}
	}
	return 1, 1
}

// Assembler turns a log's messages back into events.
type Assembler struct {
	id    string
	parts int
	data  []byte
}

// Add takes the next message, and returns the event that it completes, if any.
// The parts of an event are stored in one batch, so nothing comes between them. Those that a torn
// batch or damage has left without their fellows make no event.
func (a *Assembler) Add(msg *stream.Message) (*tasklog.Event, error) {
	held := *a
	*a = Assembler{}
	e, err := decode(msg)
	if err != nil {
		return nil, err
	}
	i, n := ParsePart(msg.Header)
	if i == 1 {
		held = Assembler{id: e.ID}
	}
	switch {
	case n == 1, e.Type == "" && i == n: // one whose envelope cannot be read is counted once
	case i < n && i == held.parts+1 && e.ID == held.id:
		*a = Assembler{e.ID, i, append(held.data, msg.Data...)}
		return nil, nil
	case i == held.parts+1 && e.ID == held.id:
		e.Data = append(held.data, msg.Data...)
	default:
		return nil, nil
	}
	return &e, nil
}

package eventlog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/stream"
)

// Format is the version of the envelope, the subjects and the two hashes.
const Format = "1"

const (
	headerFormat  = "Tasklog-Format"
	headerID      = "Tasklog-Id"
	headerType    = "Tasklog-Type"
	headerOrdinal = "Tasklog-Ordinal"
	headerTime    = "Tasklog-Time"
	headerDialect = "Tasklog-Dialect"
	headerFlags   = "Tasklog-Flags"
	headerInput   = "Tasklog-Input"
	headerChain   = "Tasklog-Chain"
	// HeaderPart marks one piece of a payload that is too large for a message, as "i/n" from 1.
	HeaderPart = "Tasklog-Part"
)

// timeLayout is RFC 3339 to the millisecond.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// NewEvent returns an event that was received now, and is not yet part of a chain.
func NewEvent(run Run, kind tasklog.EventType, data []byte) tasklog.Event {
	now := time.Now().UTC().Truncate(time.Millisecond)
	id := ulid.MustNew(ulid.Timestamp(now), ulid.DefaultEntropy())
	return tasklog.Event{ID: id.String(), Type: kind, Session: run.Session, Run: run.ID, Time: now, Data: data}
}

// Chain returns the chain of an event that follows one with the chain previous. For a run's first
// event, and for the service's, previous is empty. It covers every field but Seq.
func Chain(previous string, e *tasklog.Event) string {
	head := make([]byte, 0, 512)
	for _, field := range [...]string{
		Format, previous, e.ID, string(e.Type), e.Session, e.Run, e.Task, strconv.FormatUint(e.Ordinal, 10),
		e.Time.UTC().Format(timeLayout), e.Dialect, flags(e), input(e),
	} {
		head = append(append(strconv.AppendInt(head, int64(len(field)), 10), ':'), field...)
	}
	hash := sha256.New()
	hash.Write(head)
	hash.Write(e.Data)
	return hex.EncodeToString(hash.Sum(head[:0]))
}

func flags(e *tasklog.Event) string {
	var set []string
	for i, on := range [...]bool{e.Live, e.Cut, e.Redacted} {
		if on {
			set = append(set, [...]string{"live", "cut", "redacted"}[i])
		}
	}
	return strings.Join(set, " ")
}

func input(e *tasklog.Event) string {
	if e.InputPosition == 0 && e.InputDigest == "" {
		return ""
	}
	return strconv.FormatUint(e.InputPosition, 10) + " " + e.InputDigest
}

// Encode returns the messages that store an event: one, or several parts if its data exceeds room.
func Encode(e *tasklog.Event, room int) []*nats.Msg {
	subject := publishSubject(e)
	parts := max((len(e.Data)+room-1)/room, 1)
	msgs := make([]*nats.Msg, parts)
	for i := range msgs {
		header := make(nats.Header, 12)
		fields := [...][2]string{
			{headerFormat, Format}, {headerID, e.ID}, {headerType, string(e.Type)},
			{headerOrdinal, strconv.FormatUint(e.Ordinal, 10)}, {headerTime, e.Time.UTC().Format(timeLayout)},
			{headerDialect, e.Dialect}, {headerFlags, flags(e)}, {headerInput, input(e)}, {headerChain, e.Chain},
		}
		for i := range fields {
			if name, value := fields[i][0], fields[i][1:]; value[0] != "" {
				header[name] = value
			}
		}
		if parts > 1 {
			header.Set(HeaderPart, fmt.Sprintf("%d/%d", i+1, parts))
		}
		msgs[i] = &nats.Msg{Subject: subject, Header: header, Data: e.Data[i*room : min((i+1)*room, len(e.Data))]}
	}
	return msgs
}

// ErrForeign marks a message in the log that belongs to no run.
var ErrForeign = errors.New("a message in the log is not an event")

// decode reads the event in a message, or in one of its parts. If the subject names a run but the
// envelope cannot be read, the event has no type and ordinal 0, and the fold counts it as unreadable.
func decode(msg *stream.Message) (tasklog.Event, error) {
	e := tasklog.Event{Seq: msg.Seq, Data: msg.Data}
	fromService, err := parseSubject(msg.Subject, &e)
	if err != nil {
		return e, fmt.Errorf("%w: %w", ErrForeign, err)
	}
	h := msg.Header
	e.ID, e.Type, e.Dialect, e.Chain = h.Get(headerID), tasklog.EventType(h.Get(headerType)), h.Get(headerDialect), h.Get(headerChain)
	if set := h.Get(headerFlags); set != "" {
		words := strings.Fields(set)
		e.Live, e.Cut, e.Redacted = slices.Contains(words, "live"), slices.Contains(words, "cut"), slices.Contains(words, "redacted")
	}
	position, digest, _ := strings.Cut(h.Get(headerInput), " ")
	e.InputPosition, _ = strconv.ParseUint(position, 10, 64) // absent before the first frame
	e.InputDigest = digest
	var ordinalErr, timeErr error
	e.Ordinal, ordinalErr = strconv.ParseUint(h.Get(headerOrdinal), 10, 64)
	e.Time, timeErr = time.Parse(time.RFC3339, h.Get(headerTime))
	e.Time = e.Time.UTC()
	if ordinalErr != nil || timeErr != nil || e.Time.Year() < 1970 || e.Time.Year() > 2200 ||
		h.Get(headerFormat) != Format || e.Type.FromService() != fromService {
		return unreadable(&e, msg), nil
	}
	return e, nil
}

func unreadable(e *tasklog.Event, msg *stream.Message) tasklog.Event {
	return tasklog.Event{Seq: e.Seq, Session: e.Session, Run: e.Run, Task: e.Task, Time: msg.Stored.UTC().Truncate(time.Millisecond), Data: []byte("{}")}
}

// Part reads a [HeaderPart]. A message without one is part 1 of 1.
func Part(header nats.Header) (i, n int) {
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
// The parts of an event are stored in one batch, so nothing comes between them.
func (a *Assembler) Add(msg *stream.Message) (*tasklog.Event, error) {
	held := *a
	*a = Assembler{}
	e, err := decode(msg)
	if err != nil {
		return nil, err
	}
	i, n := Part(msg.Header)
	if i == 1 {
		held = Assembler{id: e.ID}
	}
	switch {
	case n == 1:
	case i < n && i == held.parts+1 && e.ID == held.id:
		*a = Assembler{e.ID, i, append(held.data, msg.Data...)}
		return nil, nil
	case i < n:
		return nil, nil
	case i == held.parts+1 && e.ID == held.id:
		e.Data = append(held.data, msg.Data...)
	default:
		e = unreadable(&e, msg)
	}
	return &e, nil
}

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
	// headerType holds the event's type.
	headerType = "Tasklog-Type"
	// headerEvent holds the rest of the envelope, as words separated by spaces. A server scans and copies
	// every header many times, so a header for each field would cost an import a tenth of its speed.
	headerEvent = "Tasklog-Event"
	// HeaderPart marks one piece of a payload that is too large for a message, as "i/n" from 1.
	HeaderPart = "Tasklog-Part"
)

// These are the indexes of the words in headerEvent.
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

// These are the flags, which are joined by commas into one word.
const (
	flagLive     = "live"
	flagCut      = "cut"
	flagRedacted = "redacted"
)

// EmptyField stands in a header for a field that is empty, so no field can have that value.
const EmptyField = "-"

// formatTime returns a time in UTC as RFC 3339, always with milliseconds. Go formats the standard layout
// several times faster than one with a fraction.
func formatTime(t time.Time) string {
	seconds := strings.TrimSuffix(t.UTC().Format(time.RFC3339), "Z")
	millis := strconv.Itoa(1000 + t.Nanosecond()/1e6)[1:]
	return seconds + "." + millis + "Z"
}

// NewEvent returns an event that was received now, and is not yet part of a chain.
func NewEvent(run Run, kind tasklog.EventType, data []byte) tasklog.Event {
	now := time.Now().UTC().Truncate(time.Millisecond)
	id := ulid.MustNew(ulid.Timestamp(now), ulid.DefaultEntropy())
	return tasklog.Event{ID: id.String(), Type: kind, Session: run.Session, Run: run.ID, Time: now, Data: data}
}

// formatWords returns the words of an event's [headerEvent].
func formatWords(e *tasklog.Event) [wordCount]string {
	var flags []string
	if e.Live {
		flags = append(flags, flagLive)
	}
	if e.Cut {
		flags = append(flags, flagCut)
	}
	if e.Redacted {
		flags = append(flags, flagRedacted)
	}
	return [...]string{
		wordFormat:   Format,
		wordID:       cmp.Or(e.ID, EmptyField),
		wordOrdinal:  strconv.FormatUint(e.Ordinal, 10),
		wordTime:     formatTime(e.Time),
		wordDialect:  cmp.Or(e.Dialect, EmptyField),
		wordFlags:    cmp.Or(strings.Join(flags, ","), EmptyField),
		wordPosition: strconv.FormatUint(e.InputPosition, 10),
		wordDigest:   cmp.Or(e.InputDigest, EmptyField),
		wordChain:    cmp.Or(e.Chain, EmptyField),
	}
}

// Chain returns the hash that links an event to the one before it, whose chain is previous. For a run's first
// event, and for the service's events, previous is empty. The hash covers every field but Seq and Chain.
func Chain(previous string, e *tasklog.Event) string {
	words := formatWords(e)
	// The constant capacities let both slices stay on the stack.
	fields := make([]string, 0, 16)
	fields = append(fields, previous, string(e.Type), e.Session, e.Run, e.Task)
	fields = append(fields, words[:wordChain]...)
	envelope := make([]byte, 0, 512)
	for _, field := range fields {
		envelope = strconv.AppendInt(envelope, int64(len(field)), 10)
		envelope = append(envelope, ':')
		envelope = append(envelope, field...)
	}
	hash := sha256.New()
	hash.Write(envelope)
	hash.Write(e.Data)
	return hex.EncodeToString(hash.Sum(envelope[:0]))
}

// Encode returns the messages that store an event. There is one, unless the event's data exceeds partSize.
func Encode(e *tasklog.Event, partSize int) []*nats.Msg {
	subject := publishSubject(e)
	words := formatWords(e)
	parts := max((len(e.Data)+partSize-1)/partSize, 1)
	msgs := make([]*nats.Msg, parts)
	for i := range msgs {
		header := nats.Header{headerType: {string(e.Type)}, headerEvent: {strings.Join(words[:], " ")}}
		if parts > 1 {
			header.Set(HeaderPart, fmt.Sprintf("%d/%d", i+1, parts))
		}
		start := i * partSize
		end := min(start+partSize, len(e.Data))
		msgs[i] = &nats.Msg{Subject: subject, Header: header, Data: e.Data[start:end]}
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
	envelopeOK := parseWords(msg.Header.Get(headerEvent), &e)
	typeFitsSubject := e.Type.FromService() == fromService
	if !envelopeOK || !typeFitsSubject {
		return unreadableEvent(&e, msg), nil
	}
	return e, nil
}

// parseWords sets the fields of e from a [headerEvent], and reports whether the header is valid in this format.
func parseWords(header string, e *tasklog.Event) bool {
	var words [wordCount]string
	rest := header
	for i := range words {
		words[i], rest, _ = strings.Cut(rest, " ")
		switch words[i] {
		case "":
			return false
		case EmptyField:
			words[i] = ""
		}
	}
	if rest != "" || words[wordFormat] != Format {
		return false
	}

	ordinal, ordinalErr := strconv.ParseUint(words[wordOrdinal], 10, 64)
	position, positionErr := strconv.ParseUint(words[wordPosition], 10, 64)
	received, timeErr := time.Parse(time.RFC3339, words[wordTime])
	if ordinalErr != nil || positionErr != nil || timeErr != nil {
		return false
	}
	e.ID = words[wordID]
	e.Ordinal = ordinal
	e.Time = received.UTC()
	e.Dialect = words[wordDialect]
	e.InputPosition = position
	e.InputDigest = words[wordDigest]
	e.Chain = words[wordChain]
	for flag := range strings.SplitSeq(words[wordFlags], ",") {
		switch flag {
		case flagLive:
			e.Live = true
		case flagCut:
			e.Cut = true
		case flagRedacted:
			e.Redacted = true
		}
	}
	const minYear, maxYear = 1970, 2200
	return minYear <= e.Time.Year() && e.Time.Year() <= maxYear
}

// unreadableEvent returns the event that stands for a message with an invalid envelope. It keeps only what the
// subject and the server say.
func unreadableEvent(e *tasklog.Event, msg *stream.Message) tasklog.Event {
	return tasklog.Event{
		Seq:     e.Seq,
		Session: e.Session,
		Run:     e.Run,
		Task:    e.Task,
		Time:    msg.Stored.UTC().Truncate(time.Millisecond),
		Data:    []byte("{}"),
	}
}

// ParsePart reads a [HeaderPart]. A message without a valid one is part 1 of 1.
func ParsePart(header nats.Header) (part, total int) {
	value := header.Get(HeaderPart)
	if value == "" {
		return 1, 1
	}
	if _, err := fmt.Sscanf(value, "%d/%d", &part, &total); err != nil {
		return 1, 1
	}
	return part, total
}

// Assembler turns a log's messages back into events. The zero Assembler is ready to use.
type Assembler struct {
	// id is that of the event whose parts are being collected.
	id string
	// parts counts the parts collected so far, and data holds their data.
	parts int
	data  []byte
}

// Add takes the next message, and returns the event that it completes, or nil. It fails for a message that
// belongs to no run, and can still be used afterwards.
//
// The parts of an event are stored in one batch, so nothing comes between them. If a torn batch or damage
// has left only some of the parts, they make no event.
func (a *Assembler) Add(msg *stream.Message) (*tasklog.Event, error) {
	// What has been collected is dropped, unless this message continues it.
	collected := *a
	*a = Assembler{}
	e, err := decode(msg)
	if err != nil {
		return nil, err
	}
	part, total := ParsePart(msg.Header)
	if total == 1 {
		return &e, nil
	}
	// An event with an invalid envelope is returned once, at its last part.
	if e.Type == "" && part == total {
		return &e, nil
	}

	if part == 1 {
		collected = Assembler{id: e.ID}
	}
	isNextPart := e.ID == collected.id && part == collected.parts+1
	if !isNextPart {
		return nil, nil
	}
	data := append(collected.data, msg.Data...)
	if part < total {
		*a = Assembler{id: e.ID, parts: part, data: data}
		return nil, nil
	}
	e.Data = data
	return &e, nil
}

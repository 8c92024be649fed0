package views

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// A record is stored on <prefix><session>.<key>, where a key is two tokens. What does not fit goes
// on further pages, <prefix><session>.<key>.<n>, which come before it in the same batch.
// An empty message stands for a record or a page that is gone.

// headerCheck holds the number of further pages and a checksum of the whole value.
const headerCheck = "Tasklog-Check"

// headerNew marks a message on a subject that had none, so that a torn batch can be counted.
const headerNew = "Tasklog-New"

// ErrDamaged means that the views are not as the projector left them.
var ErrDamaged = errors.New("the views are damaged")

// Address says where in a generation a message belongs.
type Address struct {
	Session string
	Key     string
	// Page is 0 for the message that heads a record.
	Page int
}

func (s Store) subject(a Address) string {
	subject := s.prefix + eventlog.Escape(a.Session) + "." + a.Key
	if a.Page > 0 {
		subject += "." + strconv.Itoa(a.Page)
	}
	return subject
}

// Address parses a subject of the store. It reports false for one that is not a record's.
func (s Store) Address(subject string) (Address, bool) {
	tokens := strings.Split(strings.TrimPrefix(subject, s.prefix), ".")
	if len(tokens) != 3 && len(tokens) != 4 {
		return Address{}, false
	}
	session, err := eventlog.Unescape(tokens[0])
	a := Address{Session: session, Key: tokens[1] + "." + tokens[2]}
	if len(tokens) == 4 && err == nil {
		a.Page, err = strconv.Atoi(tokens[3])
	}
	return a, err == nil
}

func check(pages int, value []byte) string {
	return fmt.Sprintf("%d %08x", pages, crc32.ChecksumIEEE(value))
}

// Layout is how many messages each record of one session takes up in the stream, by key.
type Layout map[string]int

// Put returns the messages that set a record, or remove it if value is nil.
// It updates layout, and returns by how many messages the stream grows.
func (s Store) Put(layout Layout, session, key string, value []byte) (msgs []*nats.Msg, growth int) {
	room := stream.MaxData(s.JS.Conn())
	page := func(i int) []byte { return value[min(i*room, len(value)):min((i+1)*room, len(value))] }
	used := max((len(value)+room-1)/room, 1)
	count := max(used, layout[key])
	for i := 1; i < count; i++ {
		msgs = append(msgs, &nats.Msg{Subject: s.subject(Address{session, key, i}), Data: page(i), Header: nats.Header{}})
		if i >= layout[key] {
			msgs[i-1].Header.Set(headerNew, "1")
		}
	}
	head := &nats.Msg{Subject: s.subject(Address{session, key, 0}), Data: page(0), Header: nats.Header{}}
	head.Header.Set(headerCheck, check(used-1, value))
	if layout[key] == 0 {
		head.Header.Set(headerNew, "1")
	}
	growth, layout[key] = count-layout[key], count
	return append(msgs, head), growth
}

// join returns the value that a message heads, given a way to get its further pages.
func join(head *stream.Message, page func(int) ([]byte, error)) ([]byte, error) {
	want := head.Header.Get(headerCheck)
	count, _, _ := strings.Cut(want, " ")
	pages, _ := strconv.Atoi(count) // the check below catches a bad count
	value := head.Data
	for i := 1; i <= min(pages, stream.MaxBatch); i++ {
		data, err := page(i)
		if err != nil {
			return nil, err
		}
		value = append(value[:len(value):len(value)], data...)
	}
	if check(pages, value) != want {
		return nil, fmt.Errorf("%w: %s fails its checksum", ErrDamaged, head.Subject)
	}
	return value, nil
}

// ErrSuperseded means that a record was overwritten while its pages were being read.
var ErrSuperseded = errors.New("the record has been overwritten")

// Value returns the value that a message heads. It is empty for a record that is gone.
func (s Store) Value(ctx context.Context, head *stream.Message) ([]byte, error) {
	return join(head, func(i int) ([]byte, error) {
		msg, err := s.Last(ctx, head.Subject+"."+strconv.Itoa(i))
		if errors.Is(err, stream.ErrNotFound) {
			return nil, fmt.Errorf("%w: %s lacks page %d", ErrDamaged, head.Subject, i)
		} else if err == nil && msg.Seq > head.Seq {
			return nil, ErrSuperseded
		}
		return msg.Data, err
	})
}

// Get returns a record's latest value, which is empty if there is none, and its revision.
func (s Store) Get(ctx context.Context, session, key string) (value []byte, revision uint64, err error) {
	for {
		head, err := s.Last(ctx, s.subject(Address{session, key, 0}))
		if errors.Is(err, stream.ErrNotFound) {
			return nil, 0, nil
		} else if err != nil {
			return nil, 0, err
		}
		if value, err := s.Value(ctx, &head); !errors.Is(err, ErrSuperseded) {
			return value, head.Seq, err
		}
	}
}

// Layout returns how a session's records lie in the stream, whether or not they fit together.
func (s Store) Layout(ctx context.Context, session string) (Layout, error) {
	_, layout, err := s.messages(ctx, session)
	return layout, err
}

func (s Store) messages(ctx context.Context, session string) (map[Address]*stream.Message, Layout, error) {
	filter := s.prefix + eventlog.Escape(session) + ".>"
	messages, layout := map[Address]*stream.Message{}, Layout{}
	for seq := uint64(0); ; {
		msg, err := s.After(ctx, filter, seq)
		if errors.Is(err, stream.ErrNotFound) {
			return messages, layout, nil
		} else if err != nil {
			return nil, nil, err
		}
		if a, ok := s.Address(msg.Subject); ok {
			messages[a] = &msg
			layout[a.Key] = max(layout[a.Key], a.Page+1)
		}
		seq = msg.Seq
	}
}

// Load returns the values of a session's records by key, and their layout. Only the one who writes
// the store can rely on them to fit together.
func (s Store) Load(ctx context.Context, session string) (map[string][]byte, Layout, error) {
	messages, layout, err := s.messages(ctx, session)
	if err != nil {
		return nil, nil, err
	}
	values := map[string][]byte{}
	for a, head := range messages {
		if a.Page > 0 {
			continue
		}
		value, err := join(head, func(i int) ([]byte, error) {
			if page := messages[Address{session, a.Key, i}]; page != nil {
				return page.Data, nil
			}
			return nil, nil
		})
		if err != nil {
			return nil, nil, err
		}
		if len(value) > 0 {
			values[a.Key] = value
		}
	}
	return values, layout, nil
}

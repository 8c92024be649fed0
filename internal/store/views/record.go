package views

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// A record is stored in one or more pages, of one message each. The first page is its head, on the subject
// <prefix><session>.<key>, where a key is two tokens. Any extra pages are on <prefix><session>.<key>.<n>,
// and come before the head in the same batch. An empty message stands for a page that has been removed.

const (
	// headerCheck is on a head. It holds the number of extra pages, and a checksum of the whole value.
	headerCheck = "Tasklog-Check"
	// headerNew marks a message on a subject that had none, so that the messages of a torn batch can be counted.
	headerNew = "Tasklog-New"
)

// ErrSuperseded means that a record was overwritten while its pages were being read.
var ErrSuperseded = errors.New("the record has been overwritten")

// Address identifies one page of a record within a generation.
type Address struct {
	Session string
	Key     string
	// Page is 0 for the record's head.
	Page int
}

func (s Store) subject(address Address) string {
	subject := s.prefix + eventlog.Escape(address.Session) + "." + address.Key
	if address.Page > 0 {
		subject += "." + strconv.Itoa(address.Page)
	}
	return subject
}

// Address parses a subject of the store. It reports false if the subject is not that of a record's page.
func (s Store) Address(subject string) (Address, bool) {
	const headTokens, pageTokens = 3, 4
	tokens := strings.Split(strings.TrimPrefix(subject, s.prefix), ".")
	if len(tokens) != headTokens && len(tokens) != pageTokens {
		return Address{}, false
	}
	session, err := eventlog.Unescape(tokens[0])
	address := Address{Session: session, Key: tokens[1] + "." + tokens[2]}
	if err == nil && len(tokens) == pageTokens {
		address.Page, err = strconv.Atoi(tokens[3])
	}
	return address, err == nil
}

// formatCheck returns the [headerCheck] of a value.
func formatCheck(extraPages int, value []byte) string {
	return fmt.Sprintf("%d %08x", extraPages, crc32.ChecksumIEEE(value))
}

// Layout holds, by key, how many messages each record of one session takes up in the stream. A count never
// falls, because a page that is removed stays as an empty message.
type Layout map[string]int

// Put returns the messages that set a record, or that remove it if value is empty. It makes no request.
// It updates layout, and returns by how many messages the stream grows once they are committed.
func (s Store) Put(layout Layout, session, key string, value []byte) (msgs []*nats.Msg, growth int) {
	pageSize := stream.MaxData(s.JS.Conn())
	usedPages := max((len(value)+pageSize-1)/pageSize, 1)
	storedPages := layout[key]
	// Pages that the record no longer uses are overwritten with empty ones.
	pages := max(usedPages, storedPages)

	pageMessage := func(page int) *nats.Msg {
		start := min(page*pageSize, len(value))
		end := min(start+pageSize, len(value))
		subject := s.subject(Address{Session: session, Key: key, Page: page})
		msg := &nats.Msg{Subject: subject, Data: value[start:end], Header: nats.Header{}}
		if page >= storedPages {
			msg.Header.Set(headerNew, "1")
		}
		return msg
	}
	for page := 1; page < pages; page++ {
		msgs = append(msgs, pageMessage(page))
	}
	head := pageMessage(0)
	head.Header.Set(headerCheck, formatCheck(usedPages-1, value))
	layout[key] = pages
	return append(msgs, head), pages - storedPages
}

// joinPages returns a record's value, given its head and a function that gets an extra page.
func joinPages(head *stream.Message, getPage func(page int) ([]byte, error)) ([]byte, error) {
	check := head.Header.Get(headerCheck)
	count, _, _ := strings.Cut(check, " ")
	extraPages, _ := strconv.Atoi(count) // A count that is not a number fails the comparison below.
	value := head.Data
	for page := 1; page <= min(extraPages, stream.DefaultMaxBatch); page++ {
		data, err := getPage(page)
		if err != nil {
			return nil, err
		}
		value = append(slices.Clip(value), data...) // The head's array must not be written to.
	}
	if formatCheck(extraPages, value) != check {
		return nil, fmt.Errorf("%w: %s fails its checksum", ErrDamaged, head.Subject)
	}
	return value, nil
}

// Value returns the value of the record with a head, which is empty if the record has been removed. It gets
// any extra pages from the stream, and fails with [ErrSuperseded] if they are newer than head.
func (s Store) Value(ctx context.Context, head *stream.Message) ([]byte, error) {
	return joinPages(head, func(page int) ([]byte, error) {
		msg, err := s.Last(ctx, head.Subject+"."+strconv.Itoa(page))
		switch {
		case errors.Is(err, stream.ErrNotFound):
			return nil, fmt.Errorf("%w: %s lacks page %d", ErrDamaged, head.Subject, page)
		case err != nil:
			return nil, err
		case msg.Seq > head.Seq:
			return nil, ErrSuperseded
		}
		return msg.Data, nil
	})
}

// Get returns a record's latest value, which is empty if there is none, and its revision. If the record is
// overwritten meanwhile, Get reads it again.
func (s Store) Get(ctx context.Context, session, key string) (value []byte, revision uint64, err error) {
	for {
		head, err := s.Last(ctx, s.subject(Address{Session: session, Key: key}))
		if errors.Is(err, stream.ErrNotFound) {
			return nil, 0, nil
		}
		if err != nil {
			return nil, 0, err
		}
		value, err := s.Value(ctx, &head)
		if !errors.Is(err, ErrSuperseded) {
			return value, head.Seq, err
		}
	}
}

// Layout returns the layout of a session's records. Unlike [Store.Load], it works if they fail their checksums.
func (s Store) Layout(ctx context.Context, session string) (Layout, error) {
	_, layout, err := s.readPages(ctx, session)
	return layout, err
}

// readPages gets every page of a session's records. It asks for each by its subject, because a server looks
// for the next message that matches a wildcard in every later block of the stream.
func (s Store) readPages(ctx context.Context, session string) (map[Address]*stream.Message, Layout, error) {
	filter := s.prefix + eventlog.Escape(session) + ".>"
	pages := map[Address]*stream.Message{}
	layout := Layout{}
	// Most sessions are new, and a get is the cheaper way to find that out.
	if _, err := s.After(ctx, filter, 0); errors.Is(err, stream.ErrNotFound) {
		return pages, layout, nil
	}
	subjects, err := s.Subjects(ctx, filter)
	if err != nil {
		return nil, nil, err
	}
	for subject := range subjects {
		address, isPage := s.Address(subject)
		if !isPage {
			continue
		}
		msg, err := s.Last(ctx, subject)
		if errors.Is(err, stream.ErrNotFound) {
			return nil, nil, fmt.Errorf("%w: %s cannot be read", ErrDamaged, subject)
		}
		if err != nil {
			return nil, nil, err
		}
		pages[address] = &msg
		layout[address.Key] = max(layout[address.Key], address.Page+1)
	}
	return pages, layout, nil
}

// Load returns the values of a session's records by key, and their layout. It does not read a snapshot, so
// only the store's writer can rely on the records to be consistent.
func (s Store) Load(ctx context.Context, session string) (map[string][]byte, Layout, error) {
	pages, layout, err := s.readPages(ctx, session)
	if err != nil {
		return nil, nil, err
	}
	values := map[string][]byte{}
	for address, head := range pages {
		if address.Page > 0 {
			continue
		}
		value, err := joinPages(head, func(page int) ([]byte, error) {
			msg := pages[Address{Session: session, Key: address.Key, Page: page}]
			if msg == nil {
				return nil, nil // The checksum shows that the page is missing.
			}
			return msg.Data, nil
		})
		if err != nil {
			return nil, nil, err
		}
		if len(value) > 0 {
			values[address.Key] = value
		}
	}
	return values, layout, nil
}

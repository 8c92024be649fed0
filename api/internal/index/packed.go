package index

import (
	"cmp"
	"encoding/binary"
	"iter"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

const (
	// maxSearchBytes is how much of each text field can be searched.
	maxSearchBytes = 512
	// separator keeps a search from matching across two names or two text fields.
	separator = "\x00"
)

// packed holds those parts of a row whose length varies, in one allocation.
type packed struct {
	// data is five sections in a row: the names, the search text, the title with the branch and the parent,
	// the endings and the alertFacts.
	data string
	// The offsets say where the last four sections start. The names start at 0.
	textOffset, titleOffset, endingsOffset, alertsOffset uint32
}

// packedEnding is as much of a [tasklog.Ending] as it takes to filter and sort it.
type packedEnding struct {
	seq    uint64
	life   uint32
	status code
}

// An ending is packed as its seq, its life and its status, in little-endian order.
const (
	endingLifeOffset   = 8
	endingStatusOffset = endingLifeOffset + 4
	endingSize         = endingStatusOffset + 1
)

func pack(record *stored.Task) packed {
	view := &record.View
	names := strings.Join(append([]string{view.TaskID}, view.Aliases...), separator) + separator
	text := searchTextOf(view)
	titleSection := TitleKey(view) + separator + strings.ReplaceAll(view.Branch, separator, " ") + separator + view.Parent
	var endings []byte
	for _, ending := range record.Meta.Endings {
		endings = binary.LittleEndian.AppendUint64(endings, ending.Seq)
		endings = binary.LittleEndian.AppendUint32(endings, uint32(ending.Life))
		endings = append(endings, byte(codeOf(allStatuses, ending.Status)))
	}
	return packed{
		data:          names + text + titleSection + string(endings) + string(packAlertFacts(&record.Meta)),
		textOffset:    uint32(len(names)),
		titleOffset:   uint32(len(names) + len(text)),
		endingsOffset: uint32(len(names) + len(text) + len(titleSection)),
		alertsOffset:  uint32(len(names) + len(text) + len(titleSection) + len(endings)),
	}
}

// searchTextOf returns the start of each field that [tasklog.Filter.Text] searches, in lower case.
func searchTextOf(view *tasklog.Task) string {
	fields := append([]string{view.TaskID, view.Title, view.Command, view.Summary, view.Error}, view.Aliases...)
	if view.Workflow != nil {
		fields = append(fields, view.Workflow.Name)
	}
	for i, field := range fields {
		fields[i] = truncate(field, maxSearchBytes)
	}
	return strings.ToLower(strings.Join(fields, separator))
}

// TitleKey returns the key of a task in [tasklog.ByTitle]. It has no separator.
func TitleKey(view *tasklog.Task) string {
	title := truncate(cmp.Or(view.Title, view.Command), maxSearchBytes)
	return strings.ReplaceAll(strings.ToValidUTF8(title, ""), separator, " ")
}

func truncate(text string, maxBytes int) string { return text[:min(len(text), maxBytes)] }

// names returns the agent's id for the task and then its aliases, each followed by a separator.
func (p *packed) names() string { return p.data[:p.textOffset] }

// taskID returns the agent's id for the task.
func (p *packed) taskID() string {
	id, _, _ := strings.Cut(p.names(), separator)
	return id
}

func (p *packed) searchText() string { return p.data[p.textOffset:p.titleOffset] }

// title returns what TitleKey gave.
func (p *packed) title() string {
	title, _, _ := strings.Cut(p.data[p.titleOffset:p.endingsOffset], separator)
	return title
}

// parent returns the agent's id for the task that launched this one.
func (p *packed) parent() string {
	_, parent := p.branchAndParent()
	return parent
}

func (p *packed) branch() string {
	branch, _ := p.branchAndParent()
	return branch
}

func (p *packed) branchAndParent() (branch, parent string) {
	_, afterTitle, _ := strings.Cut(p.data[p.titleOffset:p.endingsOffset], separator)
	branch, parent, _ = strings.Cut(afterTitle, separator)
	return branch, parent
}

// endings yields each ending with its index in [stored.TaskMeta.Endings].
func (p *packed) endings() iter.Seq2[int, packedEnding] {
	return func(yield func(int, packedEnding) bool) {
		section := p.data[p.endingsOffset:p.alertsOffset]
		for i := range len(section) / endingSize {
			encoded := []byte(section[i*endingSize:][:endingSize])
			ending := packedEnding{
				seq:    binary.LittleEndian.Uint64(encoded),
				life:   binary.LittleEndian.Uint32(encoded[endingLifeOffset:]),
				status: code(encoded[endingStatusOffset]),
			}
			if !yield(i, ending) {
				return
			}
		}
	}
}

// alertFacts is as much of a [stored.Spending] and a [stored.Episode] as queries need. Its times are in
// Unix milliseconds.
type alertFacts struct {
	spentSeq, episodeSeq                     uint64
	spentTotal, episodeAt, episodeReceivedAt int64
}

// packAlertFacts uses varints, because most tasks have only zeros.
func packAlertFacts(meta *stored.TaskMeta) []byte {
	data := binary.AppendVarint(nil, int64(meta.Spending.Seq))
	data = binary.AppendVarint(data, meta.Spending.Total)
	data = binary.AppendVarint(data, int64(meta.Episode.Seq))
	data = binary.AppendVarint(data, unixMillis(meta.Episode.At))
	return binary.AppendVarint(data, unixMillis(meta.Episode.ReceivedAt))
}

func (p *packed) alertFacts() (facts alertFacts) {
	data := []byte(p.data[p.alertsOffset:])
	next := func() int64 {
		value, size := binary.Varint(data)
		data = data[size:]
		return value
	}
	facts.spentSeq = uint64(next())
	facts.spentTotal = next()
	facts.episodeSeq = uint64(next())
	facts.episodeAt = next()
	facts.episodeReceivedAt = next()
	return facts
}

package index

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// searchBytes is how much of each text field can be searched.
const searchBytes = 512

// packed holds those parts of a row whose length varies, in one allocation.
type packed struct {
	// data is the names, the text, the parent and the endings. The other fields say where each starts.
	data                        string
	textAt, parentAt, endingsAt uint32
}

// ending is what it takes to put a [tasklog.Ending] in order.
type ending struct {
	seq    uint64
	life   uint32
	status uint8
}

const endingSize = 8 + 4 + 1

func pack(record *stored.Task) packed {
	v := &record.View
	names := strings.Join(append([]string{v.TaskID}, v.Aliases...), "\x00") + "\x00"
	text := searchText(v)
	var endings []byte
	for _, e := range record.Meta.Endings {
		endings = binary.LittleEndian.AppendUint64(endings, e.Seq)
		endings = binary.LittleEndian.AppendUint32(endings, uint32(e.Life))
		endings = append(endings, code(statuses, e.Status))
	}
	return packed{
		data:   names + text + v.Parent + string(endings),
		textAt: uint32(len(names)), parentAt: uint32(len(names) + len(text)), endingsAt: uint32(len(names) + len(text) + len(v.Parent)),
	}
}

func searchText(v *tasklog.Task) string {
	fields := append([]string{v.TaskID, v.Title, v.Command, v.Summary, v.Error}, v.Aliases...)
	if v.Workflow != nil {
		fields = append(fields, v.Workflow.Name)
	}
	for i, field := range fields {
		fields[i] = field[:min(len(field), searchBytes)]
	}
	return strings.ToLower(strings.Join(fields, "\x00"))
}

// names is the agent's id for the task and then its aliases, each followed by a NUL.
func (p *packed) names() string { return p.data[:p.textAt] }

// text is what a search looks in, in lower case.
func (p *packed) text() string { return p.data[p.textAt:p.parentAt] }

func (p *packed) parent() string { return p.data[p.parentAt:p.endingsAt] }

func (p *packed) taskID() string {
	id, _, _ := strings.Cut(p.names(), "\x00")
	return id
}

// endings yields each ending with its place in the task's record.
func (p *packed) endings() iter.Seq2[int, ending] {
	return func(yield func(int, ending) bool) {
		for i, rest := 0, p.data[p.endingsAt:]; rest != ""; i, rest = i+1, rest[endingSize:] {
			e := []byte(rest[:endingSize])
			if !yield(i, ending{binary.LittleEndian.Uint64(e), binary.LittleEndian.Uint32(e[8:]), e[12]}) {
				return
			}
		}
	}
}

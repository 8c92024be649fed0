package decode

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/shell"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file finds frames inside another tool's objects, to tell the user how to get them out. They are not
// recorded from there, because a frame that an object merely quotes looks just the same.

const (
	// maxEnvelopeDepth is how many objects deep a frame is looked for.
	maxEnvelopeDepth = 5
	// maxMemberName is the longest name that is put into a command.
	maxMemberName = 100
	// maxEnvelopeLines is how many lines of a string are looked at.
	maxEnvelopeLines = 20
)

// envelope says where in another tool's objects the frames are.
type envelope struct {
	// steps are the jq filters that lead from an object to the member that holds frames.
	steps   []string
	dialect *source.Dialect
	// text is the member's value if that is a string.
	text string
	// inArray, indented and prefixed describe how the input has the outer object.
	inArray, indented, prefixed bool
}

// noteEnvelope looks for frames inside an object that was skipped, for as long as the input has no run.
func (d *Decoder) noteEnvelope(piece frames.Piece, object wire.Object) {
	if d.Tally.envelope != nil || d.current != nil {
		return
	}
	found := findEnvelope(object, maxEnvelopeDepth)
	if found == nil {
		return
	}
	// An envelope with a type and a session id passes for a frame. But a real one may quote frames too:
	// those of its own dialect, or any in the text of a prompt or of a tool's output.
	mayBeQuotation := d.selector != nil && (found.dialect == d.options.Dialect || found.text != "")
	if mayBeQuotation {
		return
	}
	found.inArray = piece.InArray
	found.indented = piece.Indented
	found.prefixed = piece.Text[0] != '{'
	d.Tally.envelope = found
}

// findEnvelope returns the first member, at most depth objects deep, that holds a frame. It returns nil if none does.
func findEnvelope(object wire.Object, depth int) *envelope {
	if depth == 0 {
		return nil
	}
	for _, member := range object {
		// Every frame that shows a dialect names its session, so most members need not be parsed.
		if len(member.Name) > maxMemberName || !strings.Contains(member.JSON, "session") {
			continue
		}
		if found := findInMember(member, depth); found != nil {
			found.steps = append([]string{jqMember(member.Name)}, found.steps...)
			return found
		}
	}
	return nil
}

// findInMember looks for a frame in an object, in the objects of an array, or in the lines of a string.
func findInMember(member wire.Member, depth int) *envelope {
	holder := wire.Object{member}
	if inner := holder.Object(member.Name); inner != nil {
		return findInObject(inner, depth)
	}
	for element := range holder.Objects(member.Name) {
		if found := findInObject(element, depth); found != nil {
			found.steps = append([]string{".[]"}, found.steps...)
			return found
		}
	}
	return findInText(holder.Text(member.Name))
}

func findInObject(object wire.Object, depth int) *envelope {
	if dialect, _ := registry.Recognize(object); dialect != nil {
		return &envelope{dialect: dialect}
	}
	return findEnvelope(object, depth-1)
}

func findInText(text string) *envelope {
	if !strings.Contains(text, "{") {
		return nil
	}
	reader := frames.NewReader(strings.NewReader(text))
	for range maxEnvelopeLines {
		piece, err := reader.Next()
		if err != nil {
			break
		}
		if dialect, _ := registry.Recognize(wire.Split(frames.Find(piece.Text))); dialect != nil {
			return &envelope{dialect: dialect, text: text}
		}
	}
	return nil
}

var jqIdentifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// jqMember returns the jq filter that selects a member.
func jqMember(name string) string {
	if jqIdentifier.MatchString(name) {
		return "." + name
	}
	return "." + wire.Quote(name)
}

// advice says where the frames are, and gives the command that imports them. amongText is true if the input
// has lines that are not JSON, at which jq would stop.
func (e *envelope) advice(amongText bool) string {
	flags := "-c"
	// Each step is optional, because other objects may have another type of value there.
	filter := strings.Join(e.steps, "? | ") + "? | objects"
	if e.text != "" {
		flags = "-r"
		filter = strings.Join(e.steps, "? | ") + "? | strings"
	}
	if strings.HasSuffix(e.text, "\n") {
		flags = "-j" // The strings have their own line ends, and may be parts of lines.
	}
	if e.inArray {
		filter = ".[] | " + filter
	}

	var first string
	switch needsCleaning := amongText || e.prefixed; {
	case needsCleaning && (e.indented || e.inArray):
		first = "remove all that is not JSON, and "
	case needsCleaning:
		flags += "R"
		filter = `sub("^[^{]*"; "") | fromjson? | ` + filter
	}
	path := strings.ReplaceAll(strings.Join(e.steps, ""), ".[]", "[]")
	command := shell.Quote([]string{"jq", flags, filter, "FILE"})
	return fmt.Sprintf("the frames of %s are inside, at %s; %sget them out with `%s | tasklog ingest -`", e.dialect.Source, path, first, command)
}

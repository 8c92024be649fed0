package frames

import (
	"bytes"
	"regexp"
	"sync"
)

// This file reads a log, such as a CI job's, in which every line starts with a timestamp. Other programs
// write to a log too, and some of their JSON is incomplete. So an object's end is found by its indentation,
// which a broken string or a missing bracket does not disturb.

// maxColumns is the most bytes of job and step names that may come before a timestamp.
const maxColumns = 1024

// timestampPattern matches a time of day at the start of a line, with the space after it. It may have a date,
// a zone and square brackets. GitHub stores a log in parts, and each part begins with a byte order mark.
var timestampPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\x{FEFF}?\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: |$)`)
})

// logLine is a piece with what was logged in it. Only Piece is set unless Piece.InLog is true.
type logLine struct {
	Piece
	// content is the text after the timestamp and the indentation, whose width is indent.
	content []byte
	indent  int
}

// parseLogLine splits a piece at its timestamp, if it has one. It drops the two columns, with the names of
// the job and the step, that `gh run view --log` puts first.
func parseLogLine(piece Piece) logLine {
	if piece.Text[0] == '{' {
		return logLine{Piece: piece}
	}
	text := piece.Text
	timestamp := timestampPattern().Find(text)
	if timestamp == nil {
		text = afterColumns(text)
		timestamp = timestampPattern().Find(text)
	}
	if timestamp == nil {
		return logLine{Piece: piece}
	}
	logged := text[len(timestamp):]
	content := bytes.TrimLeft(logged, " \t")
	piece.Text = text
	piece.InLog = true
	piece.InArray = bytes.HasPrefix(content, []byte("[{"))
	return logLine{Piece: piece, indent: len(logged) - len(content), content: content}
}

// afterColumns returns the text after a line's second tab. It returns nil if there is none, or if the second
// column may be a frame.
func afterColumns(line []byte) []byte {
	head := line[:min(len(line), maxColumns)]
	_, afterJob, _ := bytes.Cut(head, []byte("\t"))
	step, afterStep, found := bytes.Cut(afterJob, []byte("\t"))
	if !found || bytes.HasPrefix(step, []byte("{")) {
		return nil
	}
	return line[len(head)-len(afterStep):]
}

// opensObject reports whether the line is the first of an indented object.
func (l logLine) opensObject() bool {
	return string(l.content) == "{" || string(l.content) == mask
}

// logObject joins the lines of an indented object in a log. The zero value is not open.
type logObject struct {
	isOpen bool
	// piece has the timestamp of the first line, and then the content of each line so far.
	piece Piece
	// indent is that of the opening brace, and lastIndent that of the latest line. memberIndent is that of the
	// object's own members, or 0 before the first.
	indent, lastIndent, memberIndent int
}

// open begins an object, and reuses the memory of the one before.
func (o *logObject) open(line logLine) {
	text := append(o.piece.Text[:0], line.Text...)
	*o = logObject{
		isOpen:     true,
		piece:      Piece{Text: text, Line: line.Line, InLog: true, InArray: line.indent > 0, Indented: true},
		indent:     line.indent,
		lastIndent: line.indent,
	}
}

// isCutBy reports whether a line shows that the rest of the object will not come.
func (o *logObject) isCutBy(line logLine) bool {
	switch {
	case !line.InLog:
		return true
	case o.memberIndent == 0:
		return line.indent <= o.indent || line.content[0] != '"'
	default:
		startsObject := line.content[0] == '{' && line.indent <= o.memberIndent
		return startsObject || (line.opensObject() && line.indent < o.indent)
	}
}

// isClosedBy reports whether a line has the object's closing brace.
func (o *logObject) isClosedBy(line logLine) bool {
	return line.indent == o.indent && (line.content[0] == '}' || bytes.HasPrefix(line.content, []byte(mask)))
}

// add appends a line of the object. A secret that has a brace alone on a line makes GitHub mask every brace,
// so a mask is read as a brace where the indentation shows that an object opens or closes.
func (o *logObject) add(line logLine) {
	if o.memberIndent == 0 {
		o.memberIndent = line.indent
	}
	if line.TooLong || len(o.piece.Text)+len(line.content) > maxLine {
		o.piece.TooLong = true
	}
	if o.piece.TooLong {
		return
	}
	text := o.piece.Text
	content := line.content
	if before, masked := bytes.CutSuffix(text, []byte(mask)); masked && line.indent > o.lastIndent {
		text = append(before, '{')
	}
	if after, masked := bytes.CutPrefix(content, []byte(mask)); masked && line.indent < o.lastIndent {
		text = append(text, '}')
		content = after
	}
	o.piece.Text = append(text, content...)
	o.lastIndent = line.indent
}

// take ends the object, and returns its piece.
func (o *logObject) take() Piece {
	o.isOpen = false
	piece := o.piece
	if piece.TooLong {
		piece.Text = piece.Text[:min(len(piece.Text), chunkSize)]
	}
	return piece
}

// nextJoined returns the next piece, with the lines of an object in a log joined into one. A line that another
// program wrote among those is returned before the object.
func (r *Reader) nextJoined() (Piece, error) {
	object := &r.logObject
	for {
		line, err := r.nextLogLine()
		switch {
		case err != nil && object.isOpen:
			return object.take(), nil
		case err != nil:
			return Piece{}, err
		case line.InLog && len(line.content) == 0:
			continue
		case !object.isOpen && line.opensObject():
			object.open(line)
		case !object.isOpen:
			return line.Piece, nil
		case object.isCutBy(line):
			r.unread = line
			return object.take(), nil
		case object.isClosedBy(line):
			r.closeObject(line)
			return object.take(), nil
		case line.indent > object.indent:
			object.add(line)
		default:
			return line.Piece, nil
		}
	}
}

// closeObject adds an object's last line. If the next object opens on that line, it is left to be read again.
func (r *Reader) closeObject(line logLine) {
	last := len(line.content) - 1
	if line.content[last] == '{' {
		r.unread = line
		r.unread.content = line.content[last:]
		r.unread.Text = r.unread.content
		line.content = line.content[:last]
	}
	line.content = bytes.TrimRight(line.content, ", ")
	r.logObject.add(line)
}

// nextLogLine returns the line that was left unread, or else the next piece.
func (r *Reader) nextLogLine() (logLine, error) {
	if line := r.unread; line.Text != nil {
		r.unread = logLine{}
		return line, nil
	}
	piece, err := r.nextPiece()
	if err != nil {
		return logLine{}, err
	}
	return parseLogLine(piece), nil
}

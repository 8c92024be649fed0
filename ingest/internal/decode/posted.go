package decode

import (
	"bytes"
	"errors"
	"io"

	"github.com/tasklog-dev/tasklog/ingest/internal/appender"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/open"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// A post is held in memory until all of it is checked, so it has limits.
const (
	maxPostedFrames = 100_000
	maxPostedRuns   = 1000
)

// postedOrigin comes before the source in the origin of a posted run. All posts for a source and a session
// thus have one run. No file or pipe of open frames can share that run, because their origins are digests.
const postedOrigin = "posted "

// Posted decodes one post of open frames, which has been through [frames.AsUTF8]. Unlike an agent's output, it may
// hold nothing else. The first line that is no valid frame gives an [ErrBadFrame], and a post that is past a limit
// gives [protocol.ErrTooLarge].
func Posted(text io.Reader, options Options) ([]appender.PostedStep, error) {
	options.Dialect = open.Dialect
	post := &post{}
	post.decoder = NewDecoder(post, options)
	reader := frames.NewReader(text)
	for {
		piece, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return post.steps, nil
		}
		if err != nil {
			return nil, err
		}
		if err := post.addPiece(piece); err != nil {
			return nil, err
		}
	}
}

// post is the sink of its own decoder, which makes one step of each frame.
type post struct {
	decoder *Decoder
	steps   []appender.PostedStep
}

func (p *post) Put(step appender.Step) error {
	p.steps = append(p.steps, appender.PostedStep{Step: step})
	return nil
}

// addPiece adds each frame of a piece. A line has several if `curl -d` has removed the line breaks.
func (p *post) addPiece(piece frames.Piece) error {
	if piece.TooLong {
		return badFramef("line %d: it is %v", piece.Line, frames.ErrTooLong)
	}
	for text := piece.Text; len(text) > 0; {
		if text[0] != '{' {
			return badFramef("line %d: it has text that is not a JSON object", piece.Line)
		}
		frame, rest, err := frames.Take(text)
		if err != nil {
			return badFramef("line %d: it is %v", piece.Line, err)
		}
		if err := p.addFrame(piece, frame); err != nil {
			return err
		}
		text = bytes.TrimSpace(rest)
	}
	return nil
}

func (p *post) addFrame(piece frames.Piece, frame []byte) error {
	object := wire.Split(frame)
	selection := open.Select(object)
	if selection.Refusal != nil && piece.InArray {
		return badFramef("line %d, frame %d: %v", piece.Line, len(p.steps)+1, selection.Refusal)
	}
	if selection.Refusal != nil {
		return badFramef("line %d: %v", piece.Line, selection.Refusal)
	}
	selection.Origin = postedOrigin + string(selection.Source)
	if err := p.decoder.addSelection(piece, frame, selection); err != nil {
		return err
	}
	p.steps[len(p.steps)-1].HasID = open.Dialect.FrameID(object) != ""

	if len(p.steps) > maxPostedFrames || len(p.decoder.runs) > maxPostedRuns {
		return protocol.ErrTooLarge.Withf("line %d: a post has at most %d frames, of at most %d runs; send the rest in another",
			piece.Line, maxPostedFrames, maxPostedRuns)
	}
	return nil
}

package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tasklog-dev/tasklog/api/httpapi/internal/params"
	"github.com/tasklog-dev/tasklog/internal/backoff"
	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// OutputConfig says how tasks' output files are served. Both fields are required.
type OutputConfig struct {
	// Dir is the folder of this user's recorder, which holds the output of `tasklog exec`.
	Dir string
	// Redact returns an excerpt of a file without secrets, given the text around it. Set it to the method
	// RedactExcerpt of an ingest.Options.
	Redact func(before, excerpt, after string) (string, error)
}

const (
	// noOffset is the value of an offset that a request leaves out.
	noOffset = -1
	// outputPollInterval is how often a stream looks for more output.
	outputPollInterval = 250 * time.Millisecond
)

var errNoOutput = &protocol.Error{
	Code:    http.StatusNotImplemented,
	Message: "this server does not serve output files; use `tasklog ui` or `tasklog logs` on the machine where the task ran",
}

type outputInput struct {
	params.PathID
	Tail        int    `query:"tail" default:"1000" minimum:"1" doc:"How many lines to give from the end."`
	Before      int64  `query:"before" default:"-1" minimum:"-1" doc:"Take this offset as the end. Give the start of a reply to get the lines before it."`
	After       int64  `query:"after" default:"-1" minimum:"-1" doc:"Give what follows this offset: 0, or the end of a reply. If the file has become shorter, the reply is its tail."`
	Follow      bool   `query:"follow" doc:"Send each excerpt as a server-sent event, until the task has settled."`
	LastEventID string `header:"Last-Event-ID" doc:"Used in place of after, so that a client that reconnects goes on where it was."`
}

type taskOutput struct {
	Text       string    `json:"text" doc:"The file from start to end, redacted and without control sequences."`
	Partial    string    `json:"partial,omitempty" doc:"The line that is still being written after end. A later reply has it again."`
	Start      int64     `json:"start" doc:"An offset in the file, in bytes."`
	End        int64     `json:"end"`
	Size       int64     `json:"size"`
	ModifiedAt time.Time `json:"modified_at"`
	Done       bool      `json:"done" doc:"The task has settled, and nothing follows end."`
}

func (s *server) addOutputRoute(router huma.API) {
	const allowRef = true
	schema := router.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[taskOutput](), allowRef, "")
	huma.Register(router, huma.Operation{
		OperationID: "getTaskOutput",
		Method:      http.MethodGet,
		Path:        "/v1/tasks/{id}/output",
		Summary:     "Read or follow a task's output file",
		Description: "Only the private daemon and `tasklog ui` serve it, and other servers answer 501. " +
			"A 410 says that the file is gone or on another machine, and a 422 that the task has none that may be read.",
		Responses: map[string]*huma.Response{"200": {
			Description: "An excerpt of at most 256 KiB of the file. With follow, events named output, whose id is the excerpt's end.",
			Content:     map[string]*huma.MediaType{"application/json": {Schema: schema}, eventStreamType: {Schema: schema}},
		}},
	}, s.getOutput)
}

func (s *server) getOutput(ctx context.Context, in *outputInput) (*huma.StreamResponse, error) {
	if s.Output == nil {
		return nil, problemOf(errNoOutput)
	}
	if in.LastEventID != "" {
		offset, err := strconv.ParseUint(in.LastEventID, 10, 63)
		if err != nil {
			return nil, newProblem(http.StatusBadRequest, "Last-Event-ID: %.40q is not an offset", in.LastEventID)
		}
		in.After = int64(offset)
	}
	readsForward := in.After != noOffset || in.Follow
	if in.Before != noOffset && readsForward {
		return nil, newProblem(http.StatusBadRequest, "before cannot be combined with after or follow")
	}
	return &huma.StreamResponse{Body: func(humaCtx huma.Context) {
		_, w := humago.Unwrap(humaCtx)
		if in.Follow {
			s.serveStream(ctx, w, s.outputEvents(*in))
			return
		}
		output, err := s.readOutput(ctx, in)
		if err != nil {
			writeProblem(w, problemOf(err))
			return
		}
		writeJSON(w, http.StatusOK, "application/json", output)
	}}, nil
}

// outputEvents returns an event for the first excerpt, and for each later one that has something new.
func (s *server) outputEvents(in outputInput) eventSource {
	return func(ctx context.Context) iter.Seq2[[]byte, error] {
		return func(yield func([]byte, error) bool) {
			last := taskOutput{End: noOffset}
			for !last.Done {
				output, err := s.readOutput(ctx, &in)
				if err != nil {
					yield(nil, err)
					return
				}
				isNew := output.End != last.End || output.Partial != last.Partial || output.Done
				if isNew && !yield(formatEvent(strconv.FormatInt(output.End, 10), "output", output), nil) {
					return
				}
				last = output
				in.After = output.End
				mayHaveMore := output.Size-output.Start > outfile.MaxExcerpt
				if mayHaveMore || output.Done {
					continue
				}
				if err := backoff.Sleep(ctx, outputPollInterval); err != nil {
					return
				}
			}
		}
	}
}

// readOutput returns one excerpt. It sets the input's ID to the task's, which cannot become ambiguous.
func (s *server) readOutput(ctx context.Context, in *outputInput) (taskOutput, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.limits.queryTimeout, errQueryTimeout)
	defer cancel()
	// The task is read before the file, so that the file of a settled task is whole.
	task, err := s.client.Get(ctx, in.ID)
	if err != nil {
		return taskOutput{}, cmp.Or(context.Cause(ctx), err)
	}
	in.ID = task.ID
	file, err := outfile.In(s.Output.Dir).Open(&task)
	if errors.Is(err, fs.ErrNotExist) {
		return taskOutput{}, protocol.ErrGone.Withf("%v", outfile.Missing(&task, task.Host))
	}
	if err != nil {
		return taskOutput{}, protocol.ErrRefused.Withf("%v", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return taskOutput{}, protocol.ErrFailed.Withf("%v", err)
	}

	excerpt, err := in.excerpt(&outfile.Excerpter{File: file, Size: info.Size(), Finished: task.Settled, Redact: s.Output.Redact})
	if err != nil {
		return taskOutput{}, protocol.ErrFailed.Withf("the output cannot be read and redacted: %v", err)
	}
	return taskOutput{
		Text:       excerpt.Text,
		Partial:    excerpt.Partial,
		Start:      excerpt.Start,
		End:        excerpt.End,
		Size:       info.Size(),
		ModifiedAt: info.ModTime().UTC(),
		Done:       task.Settled && excerpt.End == info.Size(),
	}, nil
}

// excerpt reads the part of a file that the input asks for.
func (in *outputInput) excerpt(file *outfile.Excerpter) (outfile.Excerpt, error) {
	switch {
	case in.Before != noOffset:
		return file.Before(in.Before, in.Tail)
	case in.After != noOffset && in.After <= file.Size:
		return file.After(in.After)
	}
	return file.Before(file.Size, in.Tail)
}

package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog/internal/source/open"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

const (
	framesPath    = "/v1/frames"
	framesPattern = "POST " + framesPath
	maxPostBytes  = 8 << 20
	// maxDiscardedBytes is how much of a refused body is read and dropped.
	maxDiscardedBytes = 8 * maxPostBytes
)

// receipt is the reply to a post.
type receipt struct {
	Runs []string `json:"runs" doc:"The ids of the runs that the frames belong to, in the order of their first frames."`
}

// addFramesRoute adds the route that records. Its body is not one JSON value, so huma only documents it.
func (s *server) addFramesRoute(mux *http.ServeMux, router huma.API) {
	mux.HandleFunc(framesPattern, func(w http.ResponseWriter, r *http.Request) {
		runs, problem := s.postFrames(w, r)
		if problem == nil {
			writeJSON(w, http.StatusOK, "application/json", receipt{Runs: runs})
			return
		}
		s.refusePost(w, r, problem)
	})

	schemas := router.OpenAPI().Components.Schemas
	frame := &huma.Schema{}
	_ = codec.Unmarshal(open.Schema, &frame.Extensions) // The schema is part of the program.
	schemas.Map()["Frame"] = frame
	content := func(mediaType string, of reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(of, true, "")}}
	}
	router.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "postFrames",
		Method:      http.MethodPost,
		Path:        framesPath,
		Summary:     "Record open frames",
		Description: "The reply comes once the log has every frame. Posts for one source and session are one run. " +
			"A frame whose id was seen changes nothing, so a retry is safe.",
		RequestBody: &huma.RequestBody{
			Description: "One frame on each line: at most 8 MiB, 100,000 frames and 1,000 runs.",
			Required:    true,
			Content:     map[string]*huma.MediaType{"application/x-ndjson": {Schema: &huma.Schema{Ref: "#/components/schemas/Frame"}}},
		},
		Responses: map[string]*huma.Response{
			"200": {Description: "OK", Content: content("application/json", reflect.TypeFor[receipt]())},
			"default": {
				Description: "400 names the line and the field of a bad frame, 410 a pruned run, and 413 a limit; nothing was stored. " +
					"After 503, 504 and 507 (the log is full), some frames may be stored, and the request can be sent again.",
				Content: content("application/problem+json", reflect.TypeFor[huma.ErrorModel]()),
			},
		},
	})
}

// postFrames stores the body of a request that the guard has let through, and returns the ids of its runs.
func (s *server) postFrames(w http.ResponseWriter, r *http.Request) ([]string, *huma.ErrorModel) {
	switch {
	case !s.isToken(bearerCredential(r)):
		return nil, newProblem(http.StatusForbidden, "a page's key cannot record; send the token, which `tasklog env` prints")
	case s.Record == nil:
		return nil, newProblem(http.StatusNotImplemented, "this server does not record")
	case r.URL.RawQuery != "":
		return nil, newProblem(http.StatusBadRequest, "this route takes no parameters")
	case cmp.Or(r.Header.Get("Content-Encoding"), "identity") != "identity":
		return nil, newProblem(http.StatusUnsupportedMediaType, "send the frames uncompressed")
	}
	body, problem := s.readPost(w, r)
	if problem != nil {
		return nil, problem
	}
	if !s.posting.TryAcquire(int64(len(body))) {
		return nil, newProblem(http.StatusServiceUnavailable, "this server is busy with other posts, and stored nothing of this one")
	}
	defer s.posting.Release(int64(len(body)))

	ctx, cancel := context.WithTimeoutCause(r.Context(), s.limits.postTimeout, errQueryTimeout)
	defer cancel()
	runs, err := s.Record(ctx, bytes.NewReader(body))
	if err != nil {
		return nil, problemOf(cmp.Or(context.Cause(ctx), err))
	}
	if len(runs) == 0 {
		return nil, newProblem(http.StatusBadRequest, "the body has no frames; send one JSON object on each line")
	}
	return runs, nil
}

// refusePost answers at once, and then drops the rest of the body. Many clients, such as Python's urllib, read no
// reply until they have sent everything, and would see only a reset if the connection were closed on them.
func (s *server) refusePost(w http.ResponseWriter, r *http.Request, problem *huma.ErrorModel) {
	if problem.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Connection", "close")
	// If a host program's server lacks one of these abilities, it only closes the connection sooner.
	connection := http.NewResponseController(w)
	_ = connection.EnableFullDuplex()
	writeProblem(w, problem)
	_ = connection.Flush()
	_ = connection.SetReadDeadline(time.Now().Add(s.limits.readTimeout))
	_, _ = io.CopyN(io.Discard, r.Body, maxDiscardedBytes)
}

// readPost returns the body of a post. One that says it is too large is refused unread.
func (s *server) readPost(w http.ResponseWriter, r *http.Request) ([]byte, *huma.ErrorModel) {
	tooLarge := newProblem(http.StatusRequestEntityTooLarge, "a post is at most %d MiB; send the frames in several", maxPostBytes>>20)
	if r.ContentLength > maxPostBytes {
		return nil, tooLarge
	}
	// A post may take longer than other requests. If a host program's server has no deadlines, none needs moving.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(s.limits.postTimeout))
	_ = connection.SetWriteDeadline(time.Now().Add(2*s.limits.postTimeout + s.limits.writeTimeout))

	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPostBytes))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, tooLarge
	}
	if err != nil {
		return nil, newProblem(http.StatusRequestTimeout, "the request did not arrive whole")
	}
	return body, nil
}

package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/protocol"
)

var errQueryTimeout = &protocol.Error{Code: http.StatusGatewayTimeout, Message: "the log did not answer in time; see `tasklog status`"}

// ownRouteKey marks the context of a request to one of this package's routes.
type ownRouteKey struct{}

func markOwnRoute(ctx huma.Context, next func(huma.Context)) {
	next(huma.WithValue(ctx, ownRouteKey{}, true))
}

// huma answers a bad parameter with 422, which in this API means that a task cannot be stopped, so init makes
// it a 400. The only hook for that is global. It therefore changes only the routes that markOwnRoute has
// marked, and not those of a host program that also uses huma.
func init() {
	fallback := huma.NewErrorWithContext
	huma.NewErrorWithContext = func(ctx huma.Context, status int, message string, causes ...error) huma.StatusError {
		isOwnRoute := ctx != nil && ctx.Context().Value(ownRouteKey{}) != nil
		isBadParameter := status == http.StatusUnprocessableEntity && len(causes) > 0
		if isOwnRoute && isBadParameter {
			// huma quotes each parameter's value, even if it has none.
			detail := strings.ReplaceAll(errors.Join(causes...).Error(), ": )", ")")
			return newProblem(http.StatusBadRequest, "%.500s", detail)
		}
		return fallback(ctx, status, message, causes...)
	}
}

// newProblem returns an error in the form of RFC 9457, in which the API reports every failure.
func newProblem(status int, format string, args ...any) *huma.ErrorModel {
	return &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// problemOf chooses the status for an error. The codes of package protocol are HTTP statuses.
func problemOf(err error) *huma.ErrorModel {
	status := http.StatusServiceUnavailable // any other error most likely means that NATS cannot be reached
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		status = known.Code
	} else if errors.Is(err, nats.ErrPermissionViolation) {
		status = http.StatusForbidden
	}
	return newProblem(status, "%v", err)
}

func writeProblem(w http.ResponseWriter, problem *huma.ErrorModel) {
	if problem.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, problem.Status, "application/problem+json", problem)
}

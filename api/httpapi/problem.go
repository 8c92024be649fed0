package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog/internal/protocol"
)

var errLate = &protocol.Error{Code: http.StatusGatewayTimeout, Message: "the log did not answer in time; see `tasklog status`"}

// oursKey marks the context of a request to one of this package's routes.
type oursKey struct{}

func markAsOurs(exchange huma.Context, next func(huma.Context)) {
	next(huma.WithValue(exchange, oursKey{}, true))
}

// The library answers a bad parameter with 422, which here means that a task cannot be stopped. Its only hook
// is global, so this one leaves alone the routes of a host program that uses the library too.
func init() {
	fallback := huma.NewErrorWithContext
	huma.NewErrorWithContext = func(exchange huma.Context, status int, message string, causes ...error) huma.StatusError {
		isOurs := exchange != nil && exchange.Context().Value(oursKey{}) != nil
		if isOurs && status == http.StatusUnprocessableEntity && len(causes) > 0 {
			return problem(http.StatusBadRequest, "%.500s", errors.Join(causes...))
		}
		return fallback(exchange, status, message, causes...)
	}
}

// problem returns an error in the form of RFC 9457, which every failure has.
func problem(status int, format string, args ...any) *huma.ErrorModel {
	return &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

func problemOf(err error) *huma.ErrorModel {
	status := http.StatusServiceUnavailable // anything unforeseen is most likely NATS being away
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		status = known.Code
	} else if errors.Is(err, nats.ErrPermissionViolation) {
		status = http.StatusForbidden
	}
	return problem(status, "%v", err)
}

func refuse(w http.ResponseWriter, why *huma.ErrorModel) {
	if why.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	reply(w, why.Status, "application/problem+json", why)
}

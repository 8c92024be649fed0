package protocol

import (
	"errors"
	"fmt"

	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Error is a failure that a service reported, or a failure to reach any service.
type Error struct {
	// Code is the HTTP status that fits.
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Is reports whether target is an Error with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// Withf returns an error of the same kind as e, with a message of its own.
func (e *Error) Withf(format string, args ...any) error {
	return &Error{Code: e.Code, Message: fmt.Sprintf(format, args...)}
}

// These are the kinds of failure. Compare with [errors.Is], which ignores the message.
var (
	ErrInvalid     = &Error{Code: 400, Message: "the request is not valid"}
	ErrNotFound    = &Error{Code: 404, Message: "not found"}
	ErrAmbiguous   = &Error{Code: 409, Message: "more than one matches"}
	ErrGone        = &Error{Code: 410, Message: "that was pruned"}
	ErrTooLarge    = &Error{Code: 413, Message: "the request is past a limit"}
	ErrRefused     = &Error{Code: 422, Message: "that cannot be done"}
	ErrFailed      = &Error{Code: 500, Message: "the service failed"}
	ErrUnavailable = &Error{Code: 503, Message: "no service answered"}
	ErrFull        = &Error{Code: 507, Message: "the log has no room"}
)

// IsTransient is like [stream.IsTransient], for an error that may also have come from a service.
func IsTransient(err error) bool { return errors.Is(err, ErrUnavailable) || stream.IsTransient(err) }

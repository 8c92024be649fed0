package protocol

import (
	"errors"
	"fmt"

	"github.com/tasklog-dev/tasklog/internal/store/stream"
)

// Error is a failure that a service reported, or the lack of one to ask.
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
	return &Error{e.Code, fmt.Sprintf(format, args...)}
}

// The kinds of failure.
var (
	ErrInvalid     = &Error{400, "the request is not valid"}
	ErrNotFound    = &Error{404, "not found"}
	ErrAmbiguous   = &Error{409, "more than one matches"}
	ErrRefused     = &Error{422, "that cannot be done"}
	ErrFailed      = &Error{500, "the service failed"}
	ErrUnavailable = &Error{503, "no service answered"}
)

// IsTransient is [stream.MayPass] for an error that may also have come from a service.
func IsTransient(err error) bool { return errors.Is(err, ErrUnavailable) || stream.IsTransient(err) }

// Package refusal has the errors that proffs shows to users: a sentence with the cause and the next step, and a class
// that scripts can tell apart by errno or exit status.
package refusal

import (
	"errors"
	"fmt"
)

// Cause is the class of a refusal.
type Cause uint8

// The causes. Failed is anything that is not the user's doing.
const (
	Failed Cause = iota
	Invalid
	NotFound
	NoProcess
	Exists
	Denied
	Unsupported
	OutOfRange
	TooLarge
	NoSpace
	NoResources
	Busy
	Corrupt
)

// Error is a refusal. Its text is for people.
type Error struct {
	Cause Cause
	err   error
}

// New formats a refusal as fmt.Errorf does.
func New(cause Cause, format string, args ...any) error {
	return &Error{Cause: cause, err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.err.Error() }

func (e *Error) Unwrap() error { return e.err }

// CauseOf returns the cause of the outermost refusal in err, or Failed.
func CauseOf(err error) Cause {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Cause
	}
	return Failed
}

package lifecycle

import (
	"errors"
	"fmt"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/store"
)

// An Error is a refusal. Any other error from this package is a fault of ours.
type Error struct {
	Kind Kind
	// Message is for the caller. It is the same for a hidden app as for an absent one.
	Message string
	// Reason is for the operator alone: the true cause, where that differs.
	Reason string
	// Field is the field of a Dependency's spec that is at fault, such as "route", or
	// "" if no one field is. An OSB parameter has the name of its field.
	Field string
	// Missing names the apps of a MissingDependencies.
	Missing []string
	// Unanswered says that the refusal may end as soon as a peer has answered.
	Unanswered bool

	unknownApp bool     // the name may be misspelt
	suggested  []string // the apps that Message suggests
}

func (e *Error) Error() string { return e.Message }

// A Kind says what the caller can do about an Error.
type Kind int

// The kinds.
const (
	Invalid             Kind = iota + 1 // the request must change
	NotInCatalog                        // the plan is hidden or absent
	MissingDependencies                 // an app that a bundle requires is hidden or absent
	NotImported                         // the app is to come from a peer, and is not there
	OverLimit                           // the namespace has too many records
	NotFound                            // there is no such instance or binding to read
	Conflict                            // the id is in use for something else
	AsyncRequired                       // the caller must say that it can wait
	InProgress                          // the instance is still waiting
	MaintenanceConflict                 // the caller's copy of the catalog is not ours
	Unavailable                         // the store is away, or a policy is unreadable
)

// KindOf gives 0 for an error that is no refusal.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return 0
}

// Cause gives the operator the true reason for an error.
func Cause(err error) string {
	if e, ok := errors.AsType[*Error](err); ok && e.Reason != "" {
		return e.Reason
	}
	return err.Error()
}

func refusef(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) because(reason string) *Error {
	e.Reason = reason
	return e
}

func (e *Error) ifUnanswered(is bool) *Error {
	e.Unanswered = is
	return e
}

func (e *Error) ofUnknownApp() *Error {
	e.unknownApp = true
	return e
}

func (e *Error) about(field string) *Error {
	e.Field = field
	return e
}

// orInvalid is for the errors of parameters and credentials, which are written
// for the caller.
func orInvalid(err error) error {
	if wrong, ok := errors.AsType[*bindings.ParameterError](err); ok {
		return refusef(Invalid, "%v", err).about(wrong.Name)
	}
	if err != nil {
		return refusef(Invalid, "%v", err)
	}
	return nil
}

func noInstance(kind Kind) *Error {
	return refusef(kind, "there is no instance with this id under this URL; provision it first")
}

func storeError(err error) error {
	if errors.Is(err, store.ErrPanic) {
		return err
	}
	if full, ok := errors.AsType[*store.LimitError](err); ok {
		return refusef(OverLimit, "%v", full)
	}
	return refusef(Unavailable, "the broker's store is unavailable; try again shortly").because(err.Error())
}

// Package auth says who a credential belongs to, and what they may do.
package auth

import (
	"context"
	"time"
)

// Verb is something that may be done to an object.
type Verb string

// The verbs that grants name.
const (
	Watch Verb = "watch"
	Read  Verb = "read"
	Write Verb = "write"
)

// Identity is the holder of a valid credential.
type Identity interface {
	// Subject is the same for every credential of one holder.
	Subject() string
	// Expires is when the credential stops being valid, or the zero time.
	Expires() time.Time
	// Refused returns those of ids that the holder may not apply verb to. An error means that this cannot be told now.
	Refused(ctx context.Context, verb Verb, ids []string) ([]string, error)
}

// Authenticator checks credentials.
type Authenticator interface {
	// Authenticate returns a *wire.Problem if the credential is missing or not valid.
	Authenticate(ctx context.Context, credential string) (Identity, error)
}

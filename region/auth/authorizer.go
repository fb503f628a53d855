package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/roskva/roskva/internal/wire"
)

const (
	idsPerQuestion = 1000
	maxAnswerBytes = 8 << 20
)

// authorizer asks the application what its user may do.
type authorizer struct {
	url    string
	client *http.Client
	log    *slog.Logger
	warn   rate.Sometimes
}

type question struct {
	Subject string   `json:"subject"`
	Verb    Verb     `json:"verb"`
	IDs     []string `json:"ids"`
}

type answer struct {
	Allowed []string `json:"allowed"`
}

func newAuthorizer(address string, log *slog.Logger) *authorizer {
	if address == "" {
		return nil
	}
	// A redirect most likely leads to a login page, and must not take the user's token anywhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &authorizer{url: address, client: &http.Client{Timeout: callTimeout, CheckRedirect: stay}, log: log, warn: rate.Sometimes{Interval: 10 * time.Second}}
}

func (a *authorizer) refused(ctx context.Context, u *user, verb Verb, ids []string) ([]string, error) {
	allowed := map[string]bool{}
	for part := range slices.Chunk(ids, idsPerQuestion) {
		reply, err := a.ask(ctx, u.credential, question{Subject: u.name, Verb: verb, IDs: part})
		if err != nil {
			a.warn.Do(func() { a.log.Warn("cannot ask jwt.authorize_url", "error", withoutURL(err)) })
			return nil, wire.Unavailablef("the application did not say what this user may do; try again")
		}
		for _, id := range reply.Allowed {
			allowed[id] = true
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return allowed[id] }), nil
}

func (a *authorizer) ask(ctx context.Context, credential string, q question) (reply answer, err error) {
	body, err := json.Marshal(q)
	if err != nil {
		return reply, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	req.Header.Set("Authorization", "Bearer "+credential)
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.client.Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return reply, nil
	case http.StatusOK:
		err = json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes)).Decode(&reply)
		return reply, err
	}
	return reply, fmt.Errorf("it answered %s", resp.Status)
}

// withoutURL keeps a URL, whose query may hold a secret, out of the log.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}

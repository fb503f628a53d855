package durable

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Ticket stands for every call of roskva.await_regions that was waiting when it was read.
type Ticket struct {
	run    string
	number int64
}

// Outcome is what those calls are told.
type Outcome int32

// The outcomes, as roskva.ticket_answer holds them.
const (
	Regions     Outcome = 1
	Local       Outcome = 2
	NoSuccessor Outcome = 3
)

// OpenTicket returns the latest ticket, and false if there is none to answer.
func (l *Log) OpenTicket(ctx context.Context) (Ticket, bool, error) {
	var ticket Ticket
	switch err := l.db.Users.QueryRow(ctx, "SELECT * FROM roskva.open_ticket()").Scan(&ticket.run, &ticket.number); {
	case errors.Is(err, pgx.ErrNoRows):
		return Ticket{}, false, nil
	case err != nil:
		return Ticket{}, false, fmt.Errorf("read the tickets: %w", err)
	}
	return ticket, true, nil
}

// Answer ends the calls that ticket stands for. Regions must rest on a Beat made after the ticket was read.
func (l *Log) Answer(ctx context.Context, ticket Ticket, outcome Outcome) error {
	if _, err := l.db.Users.Exec(ctx, "SELECT roskva.answer_ticket($1, $2, $3)", ticket.run, ticket.number, int32(outcome)); err != nil {
		return fmt.Errorf("answer the tickets: %w", err)
	}
	return nil
}

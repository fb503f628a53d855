package cookie

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/roskva/roskva/client"
)

const (
	// chunkBytes leaves room for the name and the attributes in the 4,096 bytes that browsers allow a cookie.
	chunkBytes = 3800
	// ticketSlack is room for all that a ticket holds beside the state, many times over.
	ticketSlack = 2000
)

func (o Options) maxChunks() int { return (o.MaxState*4/3 + ticketSlack + chunkBytes - 1) / chunkBytes }

func (o Options) cookie(chunk int, value string) *http.Cookie {
	name := o.Name
	if chunk > 0 {
		name += "." + strconv.Itoa(chunk)
	}
	return &http.Cookie{Name: name, Value: value, Path: o.Path, Domain: o.Domain, SameSite: o.SameSite, Secure: !o.Insecure, HttpOnly: true}
}

// split spells a ticket as the values of cookies. The seal comes last, with its length before it, so that the token
// serves even if a later cookie is lost, and a leftover one does no harm.
func split(ticket client.Ticket) (chunks []string) {
	sealed := url.QueryEscape(ticket.Sealed)
	text := strings.Join([]string{
		url.QueryEscape(ticket.ID), url.QueryEscape(ticket.Region), url.QueryEscape(ticket.Token), strconv.Itoa(len(sealed)), sealed,
	}, "|")
	for ; len(text) > chunkBytes; text = text[chunkBytes:] {
		chunks = append(chunks, text[:chunkBytes])
	}
	return append(chunks, text)
}

// join is the reverse of split. What makes no sense gives a ticket with no token.
func join(chunks []string) client.Ticket {
	fields := strings.SplitN(strings.Join(chunks, ""), "|", 5)
	if len(fields) < 5 {
		return client.Ticket{}
	}
	plain := func(text string) string {
		text, _ = url.QueryUnescape(text) // It gives "" on an error.
		return text
	}
	ticket := client.Ticket{ID: plain(fields[0]), Region: plain(fields[1]), Token: plain(fields[2])}
	if n, err := strconv.Atoi(fields[3]); err == nil && n >= 0 && n <= len(fields[4]) {
		ticket.Sealed = plain(fields[4][:n])
	}
	return ticket
}

func (o Options) read(r *http.Request) (chunks []string) {
	for i := range (Options{MaxState: MaxMaxState}).maxChunks() { // MaxState may have been higher when they were set.
		found, err := r.Cookie(o.cookie(i, "").Name)
		if err != nil {
			break
		}
		chunks = append(chunks, found.Value)
	}
	return chunks
}

// write sets the cookies of a ticket, and deletes the rest of those that the browser had.
func (o Options) write(header http.Header, ticket client.Ticket, had int) {
	var chunks []string
	if ticket.Token != "" {
		chunks = split(ticket)
	}
	for i := range max(len(chunks), had) {
		c := o.cookie(i, "")
		if c.MaxAge = -1; i < len(chunks) {
			// It outlasts the session a little, so that clocks which differ end none early.
			c.Value, c.MaxAge = chunks[i], int((max(time.Until(ticket.ExpiresAt), 0) + time.Minute).Seconds())
		}
		header.Add("Set-Cookie", c.String())
	}
}

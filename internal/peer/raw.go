package peer

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"

	"github.com/roskva/roskva/internal/wire"
)

// Post is Call for bodies that are not JSON.
func (c *Client) Post(ctx context.Context, addr, path string, body []byte) ([]byte, error) {
	req, err := c.NewRequest(ctx, addr, path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := c.do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, refusal(resp)
	}
	return io.ReadAll(resp.Body)
}

// Upgrade opens a connection that the peer takes over with Accept. The caller speaks first. ctx bounds only the opening.
func (c *Client) Upgrade(ctx context.Context, addr, path, protocol string) (net.Conn, error) {
	req, err := c.NewRequest(ctx, addr, path, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", protocol)
	conn, err := c.dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	detach := context.AfterFunc(ctx, func() { conn.Close() })
	err = handshake(conn, req)
	if !detach() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// handshake may forget its buffer, since the other side sends nothing after its reply until it is spoken to.
func handshake(conn net.Conn, req *http.Request) error {
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		return refusal(resp)
	}
	return nil
}

// Accept takes over the connection of an Upgrade to protocol, which the caller closes, at the latest when
// the request's context ends. If it cannot, it has
// answered the request, and returns nil.
func Accept(w http.ResponseWriter, r *http.Request, protocol string) net.Conn {
	if asked := r.Header.Get("Upgrade"); asked != protocol {
		wire.Conflictf("this node speaks %s, not %q: upgrade the older of the two", protocol, asked).Write(w)
		return nil
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		wire.AsProblem(err).Write(w)
		return nil
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n"); err != nil {
		conn.Close()
		return nil
	}
	return conn
}

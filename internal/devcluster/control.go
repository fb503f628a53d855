package devcluster

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/roskva/roskva/internal/wire"
)

// Action is what another process may ask of a cluster's supervisor.
type Action string

// The actions, each as the method of Cluster of that name.
const (
	ActionKill  Action = "kill"
	ActionStart Action = "start"
	ActionCut   Action = "cut"
	ActionHeal  Action = "heal"
)

// Control has the supervisor that runs on dir carry out an action, and returns when it has.
func Control(ctx context.Context, dir string, action Action, target string) error {
	id, err := folder(dir).identity()
	if err != nil {
		return err
	}
	var current run
	err = folder(dir).read(runFile, &current)
	if errors.Is(err, os.ErrNotExist) || (err == nil && !current.Supervisor.Alive()) {
		return fmt.Errorf("no roskva dev is running on %s; start one, or name its folder with --dir", dir)
	} else if err != nil {
		return err
	}

	client := newClient(2 * startTimeout)
	defer client.CloseIdleConnections()
	resp, err := send(ctx, client, http.MethodPost, current.Control+"/"+string(action)+"?target="+url.QueryEscape(target), id.OperatorToken, nil)
	if err != nil {
		return fmt.Errorf("reach the roskva dev that runs on %s: %w", dir, err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusNoContent:
		return nil
	case http.StatusBadRequest:
		return usageError(wire.ReadProblem(resp).Detail)
	}
	return errors.New(wire.ReadProblem(resp).Detail)
}

// serveControl listens for Control, and for the consoles, on loopback. A unix socket in the folder could pass the limit on a socket's path.
func (c *Cluster) serveControl() error {
	listener, err := net.Listen("tcp", localhost+":0")
	if err != nil {
		return fmt.Errorf("open the control port: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{action}", c.handleControl)
	mux.HandleFunc("GET /state", func(w http.ResponseWriter, _ *http.Request) { wire.WriteJSON(w, http.StatusOK, c.state()) })
	c.control = &http.Server{Addr: listener.Addr().String(), Handler: c.guard(mux), ReadHeaderTimeout: 10 * time.Second}
	c.background.Go(func() { _ = c.control.Serve(listener) }) // It ends with Close.
	return c.record()
}

func (c *Cluster) controlURL() string { return "http://" + c.control.Addr }

func (c *Cluster) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(wire.Bearer(r)), []byte(c.identity.OperatorToken)) != 1 {
			wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, "the operator token is not this cluster's").Write(w)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func (c *Cluster) handleControl(w http.ResponseWriter, r *http.Request) {
	action, target := Action(r.PathValue("action")), r.URL.Query().Get("target")
	switch err := c.act(r.Context(), action, target); {
	case errors.Is(err, ErrUsage):
		wire.BadRequestf("%v", err).Write(w)
	case err != nil:
		wire.Unavailablef("%v", err).Write(w)
	default:
		c.say(fmt.Sprintf("%s %s %s", time.Now().Format(time.TimeOnly), action, fold(target)))
		w.WriteHeader(http.StatusNoContent)
	}
}

func (c *Cluster) act(ctx context.Context, action Action, target string) error {
	if !c.ready.Load() {
		return errors.New("roskva dev is still starting, or is stopping; try again once it says that it is ready")
	}
	switch action {
	case ActionKill:
		return c.Kill(target)
	case ActionStart:
		return c.Start(ctx, target)
	case ActionCut:
		return c.Cut(target)
	case ActionHeal:
		return c.Heal(target)
	}
	return usagef("there is no action %q", action)
}

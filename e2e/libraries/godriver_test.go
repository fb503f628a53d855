package libraries

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roskva/roskva/client"
)

// goDriver drives the Go library through its public API alone.
type goDriver struct {
	mu  sync.Mutex // guards out
	out *json.Encoder

	sessions sync.Map // of names to *client.Session
	crowd    []*onlooker
	tokens   chan string
	client   *client.Client
	watcher  *client.Watcher
}

func driveGo(in io.Reader, out io.Writer) {
	d := &goDriver{out: json.NewEncoder(out), tokens: make(chan string, 64)}
	for commands := json.NewDecoder(in); ; {
		var cmd command
		if commands.Decode(&cmd) != nil {
			return
		}
		switch cmd.Op {
		case "token":
			d.tokens <- cmd.Token
		case "start", "watch", "unwatch", "crowd", "census":
			d.answer(cmd)
		case "close":
			d.answer(cmd)
			return
		default:
			go d.answer(cmd)
		}
	}
}

func (d *goDriver) print(e event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	check(d.out.Encode(e))
}

func (d *goDriver) answer(cmd command) {
	result, err := d.run(context.Background(), cmd)
	if err != nil {
		result.Error = &failure{Detail: err.Error()}
	}
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		result.Error.Code, result.Error.Status = problem.Code, problem.Status
	}
	if errors.Is(err, client.ErrSessionEnded) {
		result.Error.Code, result.Error.Status = "session_ended", http.StatusGone
	}
	result.Event, result.N = "result", cmd.N
	d.print(result)
}

func (d *goDriver) run(ctx context.Context, cmd command) (result event, err error) {
	objects := d.client
	if session := d.session(cmd); session != nil {
		objects = session.Client()
	}
	switch cmd.Op {
	case "start":
		return result, d.start(ctx, cmd)
	case "begin", "import", "read", "save", "end":
		return d.runSession(ctx, cmd)
	case "crowd":
		return result, d.gather(ctx, cmd)
	case "census":
		for _, o := range d.crowd {
			status := o.watcher.Status()
			result.Members = append(result.Members, event{ID: o.id, State: string(status.State), Region: status.Region, Version: o.version.Load()})
		}
	case "watch":
		if objects != d.client {
			if err := errors.Join(d.watcher.Close(), d.startWatcher(ctx, objects, "")); err != nil {
				return result, err
			}
		}
		for id, version := range cmd.Objects {
			if version == nil {
				d.watcher.Watch(id)
			} else {
				d.watcher.WatchFrom(map[string]int64{id: *version})
			}
		}
	case "unwatch":
		d.watcher.Unwatch(cmd.IDs...)
	case "put":
		options := []client.WriteOption{client.Durability(cmd.Durability)}
		if cmd.IfMatch != nil {
			options = append(options, client.IfMatch(*cmd.IfMatch))
		}
		written, err := objects.Put(ctx, cmd.ID, []byte(cmd.Value), options...)
		return event{Version: &written.Version, Durability: written.Durability}, err
	case "get":
		object, err := objects.Get(ctx, cmd.ID, client.MinVersion(cmd.MinVersion))
		return event{Version: &object.Version, Value: string(object.Value)}, err
	case "delete":
		written, err := d.client.Delete(ctx, cmd.ID)
		return event{Version: &written.Version}, err
	case "publish":
		published, err := d.client.Publish(ctx, cmd.IDs)
		return event{Versions: published.Versions}, err
	case "list":
		return d.list(ctx, cmd.Prefix)
	case "transfer":
		committed, err := d.client.Txn(ctx, func(tx *client.Tx) error { return transfer(ctx, tx, cmd) })
		return event{Versions: committed.Versions}, err
	case "close":
		err = d.watcher.Close()
	default:
		err = errors.New("there is no op " + cmd.Op)
	}
	return result, err
}

func (d *goDriver) start(ctx context.Context, cmd command) (err error) {
	if d.client, err = client.New(client.Config{URLs: cmd.URLs, Token: d.token}); err != nil {
		return err
	}
	return d.startWatcher(ctx, d.client, cmd.Store)
}

func (d *goDriver) startWatcher(ctx context.Context, c *client.Client, store string) (err error) {
	cfg := client.WatcherConfig{
		OnSignal: func(s client.Signal) {
			e := event{Event: "signal", ID: s.ID}
			if !s.Unknown {
				e.Version = &s.Version
			}
			d.print(e)
		},
		OnStatus:  func(s client.Status) { d.print(event{Event: "status", State: string(s.State), Region: s.Region}) },
		OnRefused: func(r client.Refusal) { d.print(event{Event: "refused", ID: r.ID, Code: r.Code}) },
	}
	if store != "" {
		cfg.Store = client.FileStore(store)
	}
	d.watcher, err = c.NewWatcher(ctx, cfg)
	return err
}

func (d *goDriver) token(ctx context.Context) (string, error) {
	d.print(event{Event: "token"})
	select {
	case token := <-d.tokens:
		return token, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (d *goDriver) list(ctx context.Context, prefix string) (result event, err error) {
	for after := new(""); after != nil; {
		page, err := d.client.List(ctx, prefix, client.ListOptions{After: *after})
		if err != nil {
			return result, err
		}
		for _, object := range page.Objects {
			result.IDs = append(result.IDs, object.ID)
		}
		after = page.Next
	}
	return result, nil
}

func transfer(ctx context.Context, tx *client.Tx, cmd command) error {
	objects, err := tx.Read(ctx, cmd.From, cmd.To)
	if err != nil {
		return err
	}
	for id, change := range map[string]int{cmd.From: -cmd.Amount, cmd.To: cmd.Amount} {
		balance := 0
		if objects[id].HasValue {
			if err := json.Unmarshal(objects[id].Value, &balance); err != nil {
				return err
			}
		}
		tx.Put(id, balance+change)
	}
	return nil
}

func (d *goDriver) session(cmd command) *client.Session {
	found, _ := d.sessions.Load(cmd.Session)
	session, _ := found.(*client.Session)
	return session
}

func (d *goDriver) runSession(ctx context.Context, cmd command) (result event, err error) {
	session := d.session(cmd)
	switch cmd.Op {
	case "begin":
		session, err = d.client.StartSession(ctx, cmd.Value, time.Duration(cmd.TTL)*time.Second)
	case "import":
		session, err = d.client.ImportSession(cmd.Ticket)
	case "read":
		err = session.Read(ctx, &result.Value)
	case "save":
		err = session.Save(ctx, cmd.Value)
	case "end":
		err = session.End(ctx)
	}
	if err == nil {
		d.sessions.Store(cmd.Session, session)
		result.Ticket = session.Export()
	}
	return result, err
}

// onlooker is one client of a crowd.
type onlooker struct {
	id      string
	watcher *client.Watcher
	version atomic.Pointer[int64] // nil before the first signal, and after "unknown"
}

func (d *goDriver) gather(ctx context.Context, cmd command) error {
	for _, id := range cmd.IDs {
		c, err := client.New(client.Config{URLs: cmd.URLs, Key: cmd.Token})
		if err != nil {
			return err
		}
		o := &onlooker{id: id}
		o.watcher, err = c.NewWatcher(ctx, client.WatcherConfig{OnSignal: func(s client.Signal) {
			if s.Unknown {
				o.version.Store(nil)
			} else {
				o.version.Store(&s.Version)
			}
		}})
		if err != nil {
			return err
		}
		o.watcher.Watch(id)
		d.crowd = append(d.crowd, o)
	}
	return nil
}

package libraries

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/roskva/roskva/client"
)

// goDriver drives the Go library through its public API alone.
type goDriver struct {
	mu      sync.Mutex // guards out
	out     *json.Encoder
	tokens  chan string
	client  *client.Client
	watcher *client.Watcher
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
		case "start", "watch", "unwatch":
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
	result.Event, result.N = "result", cmd.N
	d.print(result)
}

func (d *goDriver) run(ctx context.Context, cmd command) (result event, err error) {
	switch cmd.Op {
	case "start":
		return result, d.start(ctx, cmd)
	case "watch":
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
		var options []client.WriteOption
		if cmd.IfMatch != nil {
			options = append(options, client.IfMatch(*cmd.IfMatch))
		}
		written, err := d.client.Put(ctx, cmd.ID, []byte(cmd.Value), options...)
		return event{Version: &written.Version}, err
	case "get":
		object, err := d.client.Get(ctx, cmd.ID, client.MinVersion(cmd.MinVersion))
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
	if cmd.Store != "" {
		cfg.Store = client.FileStore(cmd.Store)
	}
	d.watcher, err = d.client.NewWatcher(ctx, cfg)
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

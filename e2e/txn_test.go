package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/roskva/roskva/e2e/rig"
	"github.com/roskva/roskva/internal/await"
	"github.com/roskva/roskva/internal/devcluster"
	"github.com/roskva/roskva/internal/wire"
)

func (r reply) versions() map[string]int64 {
	var committed wire.Committed
	check(json.Unmarshal([]byte(r.body), &committed))
	return committed.Versions
}

func transactions(t *testing.T, n node) {
	const create = `{"if": {"txn/a": 0, "txn/absent": 0}, "put": {"txn/a": {"n": 1}, "txn/null": null}}`
	first := n.do("POST", "/v1/txn", create, "Idempotency-Key", "create").want(t, 200, `"durability":"local"`)
	n.do("POST", "/v1/txn", create, "Idempotency-Key", "create").want(t, 200, first.body)
	n.do("POST", "/v1/txn", `{"delete": ["txn/a"]}`, "Idempotency-Key", "create").want(t, 422, "idempotency_key_reused")
	n.do("POST", "/v1/txn", create).want(t, 409, `"code":"conflict"`)
	made, bytes, empty := first.versions(), n.put("txn/bytes", "\xff"), n.put("txn/empty", "")
	bare := n.do("POST", "/v1/publish", `{"ids": ["txn/bare"]}`).want(t, 200, "").versions()["txn/bare"]
	n.do("POST", "/v1/read", `{"ids": ["txn/a", "txn/null", "txn/absent", "txn/bytes", "txn/empty", "txn/bare", "txn/a"]}`).want(t, 200, fmt.Sprintf(
		`{"objects":{"txn/a":{"version":%d,"value":{"n":1}},"txn/absent":{"version":0},"txn/bare":{"version":%d},"txn/bytes":{"version":%d,"base64":"/w=="},`+
			`"txn/empty":{"version":%d,"base64":""},"txn/null":{"version":%d,"value":null}}}`, made["txn/a"], bare, bytes, empty, made["txn/null"]))

	// A condition that fails on an object that is only tested stops all the writes.
	n.do("POST", "/v1/txn", `{"if": {"txn/null": 1}, "put": {"txn/b": 1}, "delete": ["txn/a"]}`).want(t, 409, "conflict")
	n.wantValue("txn/a", made["txn/a"], `{"n": 1}`)
	n.do("GET", "/v1/objects/txn/b", "").want(t, 404, "")
	n.do("POST", "/v1/txn", fmt.Sprintf(`{"if": {"txn/null": %d}}`, made["txn/null"])).want(t, 200, `{"versions":{}`)
	n.do("POST", "/v1/txn", fmt.Sprintf(`{"if": {"txn/null": %d}, "delete": ["txn/a"]}`, made["txn/null"])).want(t, 200, `{"versions":{"txn/a":`)
	n.do("POST", "/v1/read", `{"ids": ["txn/a"]}`).want(t, 200, `{"txn/a":{"version":0}}`)
	n.do("POST", "/v1/txn", `{"if": {"txn/a": 0}, "put": {"txn/a": 2}}`).want(t, 200, "")

	var large []string
	for i := range 9 {
		large = append(large, fmt.Sprint("txn/large/", i))
		n.put(large[i], strings.Repeat("x", 1<<20))
	}
	n.do("POST", "/v1/read", string(must(json.Marshal(wire.Read{IDs: large})))).want(t, 413, "limits.body_bytes")
}

// account is one object of the bank. A history's state, a read's result and a transfer's condition are all maps of them.
type account struct{ version, balance int64 }

type accounts map[string]account

// call is a read if it has no condition. A transfer's result is nil if it was refused.
type call struct{ condition accounts }

var bank = porcupine.Model{
	Init:  func() any { return accounts{} },
	Equal: func(a, b any) bool { return maps.Equal(a.(accounts), b.(accounts)) },
	Step: func(state, input, output any) (bool, any) {
		now, condition, result := state.(accounts), input.(call).condition, output.(accounts)
		if condition == nil {
			return maps.Equal(now, result), now
		}
		holds := true
		for id, expected := range condition {
			holds = holds && now[id].version == expected.version
		}
		next := maps.Clone(now)
		maps.Copy(next, result)
		return holds == (result != nil), next
	},
}

func TestTheBanksModelRefusesALostUpdate(t *testing.T) {
	open, read := accounts{"a": {1, 10}}, accounts{"a": {1, 10}}
	history := []porcupine.Operation{
		{Input: call{accounts{}}, Output: open, Call: 0, Return: 1},
		{Input: call{read}, Output: accounts{"a": {2, 5}}, Call: 2, Return: 5},
		{Input: call{read}, Output: accounts{"a": {3, 7}}, Call: 3, Return: 4},
	}
	if !porcupine.CheckOperations(bank, history[:2]) || porcupine.CheckOperations(bank, history) {
		t.Fatal("the model does not tell one write under a condition from two")
	}
}

// teller repeats each request at other nodes until one answers, under one idempotency key.
type teller struct {
	nodes   []node
	start   time.Time
	history []porcupine.Operation
	random  *rand.Rand
}

func (c *teller) post(ctx context.Context, path string, body any) (r reply, err error) {
	key, text := fmt.Sprint(c.random.Uint64()), string(must(json.Marshal(body)))
	err = await.Nil(ctx, func() error {
		if r = c.nodes[c.random.IntN(len(c.nodes))].do("POST", path, text, "Idempotency-Key", key); r.status != 200 && r.status != 409 {
			return fmt.Errorf("%+v", r)
		}
		return nil
	})
	return r, err
}

func (c *teller) record(began time.Time, input call, output accounts) {
	c.history = append(c.history, porcupine.Operation{Input: input, Output: output, Call: int64(began.Sub(c.start)), Return: int64(time.Since(c.start))})
}

func (c *teller) read(ctx context.Context, ids []string) (accounts, error) {
	began, seen := time.Now(), accounts{}
	r, err := c.post(ctx, "/v1/read", wire.Read{IDs: ids})
	if err != nil {
		return nil, err
	}
	var snapshot wire.Snapshot
	check(json.Unmarshal([]byte(r.body), &snapshot))
	for id, stored := range snapshot.Objects {
		a := account{version: stored.Version}
		check(json.Unmarshal(stored.Value, &a.balance))
		seen[id] = a
	}
	c.record(began, call{}, seen)
	return seen, nil
}

func (c *teller) commit(ctx context.Context, condition accounts, balances map[string]int64) (made bool, err error) {
	began, txn := time.Now(), wire.Txn{If: map[string]int64{}, Put: map[string]json.RawMessage{}}
	for id, balance := range balances {
		txn.If[id], txn.Put[id] = condition[id].version, must(json.Marshal(balance))
	}
	r, err := c.post(ctx, "/v1/txn", txn)
	var result accounts
	if r.status == 200 {
		result = accounts{}
		for id, version := range r.versions() {
			result[id] = account{version, balances[id]}
		}
	}
	c.record(began, call{condition}, result)
	return result != nil, err
}

func TestTransfersKeepTheirTotalWhileNodesAreKilled(t *testing.T) {
	const each = 100
	ctx, ids := t.Context(), []string{"a", "b", "c", "d", "e"}
	dir := t.TempDir()
	dev := rig.Cluster(t, devcluster.Options{Dir: dir, Regions: []string{"east"}})
	nodes, start := nodesOf(t, dev.Info(), 0), time.Now()
	tellers := make([]*teller, 5)
	for i := range tellers {
		tellers[i] = &teller{nodes: nodes, start: start, random: rand.New(rand.NewPCG(1, uint64(i)))}
	}
	must(tellers[0].commit(ctx, accounts{}, map[string]int64{"a": each, "b": each, "c": each, "d": each, "e": each}))

	var (
		made, refused atomic.Int64
		stopping      atomic.Bool
		working       sync.WaitGroup
	)
	transfer := func(c *teller) error {
		seen, err := c.read(ctx, ids)
		total := int64(0)
		for _, a := range seen {
			total += a.balance
		}
		if err != nil || total != each*int64(len(ids)) {
			return errors.Join(err, fmt.Errorf("one snapshot adds up to %d: %v", total, seen))
		}
		pair, amount := c.random.Perm(len(ids)), c.random.Int64N(20)
		from, to := ids[pair[0]], ids[pair[1]]
		ok, err := c.commit(ctx, accounts{from: seen[from], to: seen[to]}, map[string]int64{from: seen[from].balance - amount, to: seen[to].balance + amount})
		map[bool]*atomic.Int64{true: &made, false: &refused}[ok].Add(1)
		return err
	}
	for _, c := range tellers {
		working.Go(func() {
			for !stopping.Load() {
				if err := transfer(c); err != nil {
					t.Error(err)
					stopping.Store(true)
				}
			}
		})
	}
	defer func() { stopping.Store(true); working.Wait() }()
	more := func() {
		goal := made.Load() + 30
		await.That(t, "more transfers are made", func() bool { return made.Load() >= goal || stopping.Load() })
	}
	for i := range 2 * len(nodes) {
		more()
		check(dev.Kill(nodes[i%len(nodes)].name))
		more()
		check(dev.Start(ctx, nodes[i%len(nodes)].name))
	}
	stopping.Store(true)
	working.Wait()
	check(transfer(tellers[0]))

	var history []porcupine.Operation
	for _, c := range tellers {
		history = append(history, c.history...)
	}
	if refused.Load() == 0 || !porcupine.CheckOperations(bank, history) {
		t.Fatalf("the history of %d transfers and %d conflicts is not linearizable, or shows no contention", made.Load(), refused.Load())
	}
	if log := string(must(os.ReadFile(filepath.Join(dir, "logs", "east-db.log")))); strings.Contains(log, "deadlock") {
		t.Errorf("the database logged a deadlock:\n%s", log)
	}
	t.Logf("%d transfers, %d conflicts", made.Load(), refused.Load())
}

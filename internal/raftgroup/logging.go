package raftgroup

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	repeatAfter = time.Minute
	maxMessages = 256
)

// quietLog logs conditions that last, such as a dead peer, without flooding the log.
type quietLog struct {
	logger *slog.Logger

	mu   sync.Mutex
	said map[string]time.Time // guarded by mu; when each message was last logged
}

// rarely logs msg unless it did so within repeatAfter.
func (q *quietLog) rarely(level slog.Level, msg string, args ...any) {
	if q.due(msg) {
		q.logger.Log(context.Background(), level, msg, args...)
	}
}

func (q *quietLog) due(msg string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if at, ok := q.said[msg]; ok && time.Since(at) < repeatAfter {
		return false
	}
	if q.said == nil || len(q.said) >= maxMessages {
		q.said = make(map[string]time.Time)
	}
	q.said[msg] = time.Now()
	return true
}

// forRaft returns a logger for the library. It falls silent when ctx ends, since stopping breaks every stream.
func (q *quietLog) forRaft(ctx context.Context) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&raftSink{ctx: ctx, log: q})
	return logger
}

type raftSink struct {
	ctx context.Context
	log *quietLog
}

// Accept lowers each message by one level: Raft reports as errors what a group is built to ride out.
func (r *raftSink) Accept(_ string, from hclog.Level, msg string, args ...any) {
	level := slog.LevelDebug
	switch from {
	case hclog.Error:
		level = slog.LevelWarn
	case hclog.Warn:
		level = slog.LevelInfo
	}
	if r.ctx.Err() != nil || !r.log.logger.Enabled(r.ctx, level) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if f, ok := arg.(hclog.Format); ok && len(f) > 0 {
			texts[i] = fmt.Sprintf(fmt.Sprint(f[0]), f[1:]...)
		} else {
			texts[i] = fmt.Sprint(arg)
		}
	}
	r.log.rarely(level, "raft: "+msg, texts...)
}

// Package push sends OTLP requests over HTTP, in order, from a queue that is bounded in bytes.
//
// It retries as the OTLP specification says: after no answer, 429, 502, 503 or 504, with a growing, jittered pause or
// the one that the receiver asks for. Whoever adds a request never waits for the network. Every sample that is added
// is at each moment counted as exactly one of queued, sent and dropped.
package push

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/proto"
)

// logPause keeps a receiver that fails for days, or on and off, from flooding the log.
const logPause = 10 * time.Minute

// Config is how a Sender works.
type Config struct {
	To         Endpoint
	Agent      string // the User-Agent
	Log        *slog.Logger
	Timeout    time.Duration // of one attempt
	FirstPause time.Duration // before a retry; later ones grow to 30 times that
	TLS        *tls.Config   // may be nil

	Uncompressed bool
	// AtMostOnce drops a request that may have arrived, in part or whole, where it would be retried.
	AtMostOnce bool
}

// Status is a Sender's counts, in samples, and its latest problem.
type Status struct {
	Sent, Dropped, Queued uint64
	QueuedBytes           int
	Failing               bool   // the latest attempt failed
	Problem               string // the latest, with its cause and the next step
	ProblemAt             time.Time
}

// Sender is safe for concurrent use.
type Sender struct {
	config        Config
	client        *client
	added         chan struct{}
	closing, done chan struct{}
	abort         context.CancelFunc

	mu            sync.Mutex // guards the fields below
	queue         []payload  // oldest first, without the one that is being posted
	limit         int
	status        Status
	loggedAt      time.Time
	failureLogged bool // the last line logged is a failure, so the next success is logged too
}

// payload is an encoded request, ready to post.
type payload struct {
	gzipped []byte
	samples uint64
}

// Start returns a sender, which connects only once it has something to send.
func Start(config Config) *Sender {
	ctx, abort := context.WithCancel(context.Background())
	s := &Sender{
		config: config, client: newClient(config), abort: abort,
		added: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	go s.run(ctx)
	return s
}

// Add queues a request that holds so many samples. Older ones are dropped until the queue fits in limit bytes.
func (s *Sender) Add(request proto.Message, samples uint64, limit int) {
	gzipped, err := compress(request)
	if err != nil {
		s.Drop(samples, "a request cannot be encoded ("+err.Error()+"); please report it")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, s.limit = append(s.queue, payload{gzipped, samples}), limit
	s.status.Queued += samples
	s.status.QueuedBytes += len(gzipped)
	s.evict()
	select {
	case s.added <- struct{}{}:
	default:
	}
}

func compress(request proto.Message) ([]byte, error) {
	encoded, err := proto.Marshal(request)
	if err != nil {
		return nil, err
	}
	var gzipped bytes.Buffer
	w, err := gzip.NewWriterLevel(&gzipped, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(encoded)
	err = cmp.Or(err, w.Close())
	return bytes.Clone(gzipped.Bytes()), err // without the buffer's spare room, which the queue would not count
}

func decompress(gzipped []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(gzipped))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// Drop counts samples that will never be added.
func (s *Sender) Drop(samples uint64, problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Dropped += samples
	s.recordProblem(problem)
}

// Status returns the counts so far.
func (s *Sender) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// Close sends what it can within the timeout, and drops the rest. Nothing may be added afterwards.
func (s *Sender) Close(timeout time.Duration) {
	close(s.closing)
	deadline := time.AfterFunc(timeout, s.abort)
	<-s.done
	deadline.Stop()
	s.abort()
	s.client.http.CloseIdleConnections()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.queue {
		s.countAs(p, &s.status.Dropped)
	}
	s.queue = nil
	if s.status.Dropped == 0 {
		s.config.Log.Info("export ended", "sent", s.status.Sent, "dropped", 0)
	} else {
		s.config.Log.Warn("export ended", "sent", s.status.Sent, "dropped", s.status.Dropped, "error", s.status.Problem)
	}
}

func (s *Sender) run(ctx context.Context) {
	defer close(s.done)
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = s.config.FirstPause, 30*s.config.FirstPause
	for {
		p, ok := s.next()
		if !ok {
			return
		}
		last := isClosed(s.closing)
		o := s.client.post(ctx, p.gzipped)
		if o.verdict == retry && ctx.Err() != nil {
			o.problem = "the receiver did not answer before proffs had to end; check its load, and the network"
		}
		s.recordAttempt(p, o)
		if o.verdict != retry {
			pauses.Reset()
			continue
		}
		if last {
			return
		}
		// Closing cuts our own backoff short, for one more attempt, but not the receiver's Retry-After.
		own := time.After(pauses.NextBackOff())
		select {
		case <-time.After(o.after):
		case <-ctx.Done():
			return
		}
		select {
		case <-own:
		case <-s.closing:
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// next waits for the oldest payload. It is false once the sender is closing and has none.
func (s *Sender) next() (payload, bool) {
	for {
		closing := isClosed(s.closing)
		if p, ok := s.pop(); ok || closing {
			return p, ok
		}
		select {
		case <-s.added:
		case <-s.closing:
		}
	}
}

func (s *Sender) pop() (payload, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return payload{}, false
	}
	p := s.queue[0]
	s.queue = slices.Delete(s.queue, 0, 1)
	return p, true
}

func (s *Sender) recordAttempt(p payload, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Failing = o.verdict != accepted
	switch o.verdict {
	case accepted:
		s.countAs(p, &s.status.Sent)
	case refused:
		s.countAs(p, &s.status.Dropped)
	case retry:
		s.queue = slices.Insert(s.queue, 0, p)
		s.evict()
	}
	if o.problem != "" {
		s.recordProblem(o.problem)
	} else if s.failureLogged {
		s.failureLogged = false
		s.config.Log.Info("export works again", "dropped", s.status.Dropped)
	}
}

// countAs moves a payload's samples from Queued to another count. mu is held.
func (s *Sender) countAs(p payload, count *uint64) {
	*count += p.samples
	s.status.Queued -= p.samples
	s.status.QueuedBytes -= len(p.gzipped)
}

// evict drops the oldest payloads while the queue is too large, but never the newest. mu is held.
func (s *Sender) evict() {
	for s.status.QueuedBytes > s.limit && len(s.queue) > 1 {
		s.countAs(s.queue[0], &s.status.Dropped)
		s.queue = slices.Delete(s.queue, 0, 1)
		if !s.status.Failing { // otherwise the failure is the cause
			s.recordProblem("the queue is full, as the receiver takes samples more slowly than they come; lower hz, or raise memory")
		}
	}
}

// recordProblem records a problem. mu is held.
func (s *Sender) recordProblem(problem string) {
	now := time.Now()
	s.status.Problem, s.status.ProblemAt = problem, now
	if s.loggedAt.IsZero() || now.Sub(s.loggedAt) >= logPause {
		s.loggedAt, s.failureLogged = now, s.status.Failing
		s.config.Log.Warn("export has a problem", "url", s.config.To.String(), "error", problem, "dropped", s.status.Dropped)
	}
}

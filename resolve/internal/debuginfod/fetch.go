package debuginfod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// progressBytes is how much a server must send in each DEBUGINFOD_TIMEOUT, as for elfutils.
	progressBytes = 100 << 10
	// slowDownload is how long those bytes may take before another server's download starts beside this one.
	slowDownload = time.Second
)

// A query asks all the servers for one artifact.
type query struct {
	*Client
	artifact artifact
	header   http.Header
	// downloading has room for one server, so that several do not send the whole of one large file.
	downloading chan struct{}
}

// transientError is a failure of the network or the server, which is worth a retry.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// fetch asks all the servers at once, and returns the first good answer, which is then in the cache.
func (c *Client) fetch(ctx context.Context, a artifact) (*os.File, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	header, headerErr := c.requestHeader()
	q := &query{c, a, header, make(chan struct{}, 1)}
	type answer struct {
		file *os.File
		err  error
	}
	answers := make(chan answer)
	for _, server := range c.servers {
		go func() {
			file, err := q.askWithRetries(ctx, server)
			select {
			case answers <- answer{file, err}:
			case <-ctx.Done():
				if err == nil {
					file.Close()
				}
			}
		}()
	}
	failures := headerErr // as for elfutils, it matters only if no server answers without those headers
	for range c.servers {
		select {
		case got := <-answers:
			if got.err == nil {
				return got.file, nil
			} else if !errors.Is(got.err, ErrNotFound) {
				failures = errors.Join(failures, got.err)
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, cmp.Or(ctx.Err(), failures, ErrNotFound)
}

func (q *query) askWithRetries(ctx context.Context, server string) (*os.File, error) {
	base, err := url.Parse(server)
	if err != nil {
		return nil, fmt.Errorf("DEBUGINFOD_URLS has an entry that is not a URL: %w", errors.Unwrap(err))
	}
	if q.maxTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, q.maxTime, fmt.Errorf("the download took over %v; raise DEBUGINFOD_MAXTIME", q.maxTime))
		defer cancel()
	}
	for retries := q.retryLimit; ; retries-- {
		file, err := q.ask(ctx, server)
		if err == nil {
			q.noteAnswer(server, q.artifact)
			return file, nil
		}
		if _, transient := errors.AsType[transientError](err); !transient || retries == 0 || ctx.Err() != nil {
			return nil, fmt.Errorf("debuginfod server %s: %w", base.Redacted(), cmp.Or(context.Cause(ctx), err))
		}
	}
}

// ask makes one request, and puts its answer in the cache.
func (q *query) ask(ctx context.Context, server string) (file *os.File, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}()
	timeout := cmp.Or(q.timeout, math.MaxInt64)
	stalled := time.AfterFunc(timeout, func() {
		cancel(transientError{fmt.Errorf("it sent under 100 KB in %v; raise DEBUGINFOD_TIMEOUT", timeout)})
	})
	defer stalled.Stop()
	body, err := q.open(ctx, strings.Join([]string{server, "buildid", q.artifact.buildID, q.artifact.urlPath}, "/"))
	if err != nil {
		return nil, err
	}
	defer body.Close()

	return q.cache.store(q.artifact, func(to io.Writer) error {
		var size int64
		copyChunk := func() (more bool, err error) {
			n, err := io.CopyN(to, body, progressBytes)
			size += n
			if errors.Is(err, io.EOF) {
				return false, q.checkSize(size)
			} else if err != nil {
				return false, transientError{err}
			}
			err = cmp.Or(q.checkSize(size), ctx.Err())
			return err == nil, err
		}
		more, err := copyChunk()
		if !more {
			return err
		}
		stalled.Stop() // waiting for our turn is not the server's fault
		select {
		case q.downloading <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		release := sync.OnceFunc(func() { <-q.downloading })
		defer release()
		slow := time.AfterFunc(slowDownload, release)
		defer slow.Stop()
		for more {
			stalled.Reset(timeout)
			slow.Reset(slowDownload)
			more, err = copyChunk()
		}
		return err
	})
}

func (c *Client) checkSize(size int64) error {
	if c.maxSize > 0 && size > c.maxSize {
		return c.tooLarge()
	}
	return nil
}

func (c *Client) tooLarge() error {
	return fmt.Errorf("the file is over %d bytes; raise DEBUGINFOD_MAXSIZE", c.maxSize)
}

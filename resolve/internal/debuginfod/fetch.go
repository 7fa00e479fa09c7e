package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// progressBytes is how much a server must send in each DEBUGINFOD_TIMEOUT, as for elfutils.
const progressBytes = 100 << 10

// fetch asks one server, and puts its answer in the cache.
func (c *Client) fetch(ctx context.Context, server string, a artifact) (*os.File, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server // as curl, and so elfutils, takes it
	}
	base, err := url.Parse(server)
	if err != nil {
		return nil, fmt.Errorf("DEBUGINFOD_URLS has an entry that is not a URL: %w", errors.Unwrap(err))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	after := func(limit time.Duration, complaint string) *time.Timer {
		timer := time.AfterFunc(orForever(limit), func() { cancel(fmt.Errorf(complaint, limit)) })
		context.AfterFunc(ctx, func() { timer.Stop() })
		return timer
	}
	after(c.maxTime, "the download took over %v; raise DEBUGINFOD_MAXTIME")
	stalled := after(c.timeout, "it sent under 100 KB in %v; raise DEBUGINFOD_TIMEOUT")
	address := strings.TrimRight(server, "/") + "/buildid/" + a.buildID + "/" + a.urlPath
	file, err := c.download(ctx, address, a, func() { stalled.Reset(orForever(c.timeout)) })
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, fmt.Errorf("debuginfod server %s: %w", base.Redacted(), err)
	}
	return file, nil
}

func orForever(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 1<<63 - 1
	}
	return limit
}

func (c *Client) download(ctx context.Context, address string, a artifact, progressed func()) (*os.File, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "proffs")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the long URL
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, ErrNotFound
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	if err := c.checkSize(response.ContentLength); err != nil {
		return nil, err
	}
	return c.cache.store(a, func(file io.Writer) error {
		for size := int64(0); ; progressed() {
			n, err := io.CopyN(file, response.Body, progressBytes)
			size += n
			if tooBig := c.checkSize(size); tooBig != nil {
				return tooBig
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

func (c *Client) checkSize(size int64) error {
	if c.maxSize > 0 && size > c.maxSize {
		return fmt.Errorf("the file is over %d bytes; raise DEBUGINFOD_MAXSIZE", c.maxSize)
	}
	return nil
}

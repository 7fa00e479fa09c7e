package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/proffs/proffs/resolve/internal/debugfile"
)

// open starts to read an http, https or file URL.
func (q *query) open(ctx context.Context, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may hold a password
	}
	if request.URL.Scheme == "file" {
		return openFileURL(request.URL)
	}
	request.Header, request.Host = q.header.Clone(), q.header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, transientError{errors.Unwrap(err)}
	}
	if err := q.checkResponse(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response.Body, nil
}

func (c *Client) checkResponse(response *http.Response) error {
	code := response.StatusCode
	switch {
	case code == http.StatusOK:
		return c.checkSize(response.ContentLength)
	case code == http.StatusNotFound:
		return ErrNotFound
	case code == http.StatusNotAcceptable && c.maxSize > 0: // debuginfod's answer to X-DEBUGINFOD-MAXSIZE
		return c.tooLarge()
	}
	err := fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	if code >= http.StatusInternalServerError {
		return transientError{err}
	}
	return err
}

// openFileURL reads from a directory that is laid out like a server: buildid/ID/debuginfo.
func openFileURL(address *url.URL) (io.ReadCloser, error) {
	if address.Host != "" && address.Host != "localhost" {
		return nil, errors.New("a file URL needs an absolute path, as in file:///srv/debug")
	}
	file, err := debugfile.OpenRegular("", address.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	return file, nil
}

var headerPattern = regexp.MustCompile(`^([-!#$%&'*+.^_|~0-9A-Za-z]+):[ \t]*([^\x00-\x08\x0a-\x1f\x7f]+)$`)

// requestHeader reads DEBUGINFOD_HEADERS_FILE for each query, as the tokens in it may be renewed. The header is usable
// even with an error. No error quotes the file, which holds secrets.
func (c *Client) requestHeader() (header http.Header, problem error) {
	header = http.Header{}
	if c.headersFile != "" {
		text, err := os.ReadFile(c.headersFile)
		if err != nil {
			problem = fmt.Errorf("DEBUGINFOD_HEADERS_FILE: %w", err)
		}
		for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
			line = strings.TrimSpace(line)
			if match := headerPattern.FindStringSubmatch(line); match != nil {
				header.Add(match[1], match[2])
			} else if line != "" && line[0] != '#' {
				problem = fmt.Errorf("DEBUGINFOD_HEADERS_FILE: line %d of %s is not of the form NAME: VALUE", i+1, c.headersFile)
			}
		}
	}
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", "proffs")
	}
	if c.maxSize > 0 {
		header["X-DEBUGINFOD-MAXSIZE"] = []string{strconv.FormatInt(c.maxSize, 10)}
	}
	return header, problem
}

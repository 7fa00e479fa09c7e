// Package debuginfod fetches debug files and sources by build id from the servers in DEBUGINFOD_URLS.
//
// It follows the environment variables of elfutils' client and shares its cache, so what gdb or perf
// has fetched is not fetched again, and the other way round. Without DEBUGINFOD_URLS there is no client.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// ErrNotFound means that every server said that it has no such file, now or a short while ago.
var ErrNotFound = errors.New("no debuginfod server has it")

const (
	defaultTimeoutSeconds = 90
	defaultMaxSize        = 2 << 30
	defaultRetryLimit     = 2
)

// Client is safe for concurrent use, also beside other processes that use the cache.
type Client struct {
	servers     []string // URLs with no slash at the end
	cache       cache
	headersFile string
	retryLimit  int64
	// Zero means no limit.
	timeout, maxTime time.Duration
	maxSize          int64
	configErr        error // a bad environment variable; every request returns it, so that it is logged
}

// FromEnvironment returns nil unless DEBUGINFOD_URLS names a server. It creates no file.
func FromEnvironment() *Client {
	c := &Client{servers: parseServers(os.Getenv("DEBUGINFOD_URLS")), headersFile: os.Getenv("DEBUGINFOD_HEADERS_FILE")}
	if len(c.servers) == 0 {
		return nil
	}
	c.cache, c.configErr = findCache()
	c.timeout = time.Duration(c.number("DEBUGINFOD_TIMEOUT", "seconds", defaultTimeoutSeconds)) * time.Second
	c.maxTime = time.Duration(c.number("DEBUGINFOD_MAXTIME", "seconds", 0)) * time.Second
	c.maxSize = c.number("DEBUGINFOD_MAXSIZE", "bytes", defaultMaxSize)
	c.retryLimit = c.number("DEBUGINFOD_RETRY_LIMIT", "retries", defaultRetryLimit)
	return c
}

func parseServers(list string) (servers []string) {
	for server := range strings.FieldsSeq(list) {
		// Words such as ima:enforcing, which Fedora puts around its server, are elfutils' policy for signatures.
		if strings.HasPrefix(server, "ima:") {
			continue
		}
		if !strings.Contains(server, "://") && !strings.HasPrefix(server, "file:/") {
			server = "http://" + server // as curl, and so elfutils, takes it
		}
		if server = strings.TrimSuffix(server, "/"); !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	return servers
}

func (c *Client) number(variable, unit string, fallback int64) int64 {
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		c.configErr = fmt.Errorf("%s is %q: set it to a whole number of %s", variable, text, unit)
	}
	return max(n, 0)
}

// Debuginfo returns the debug file with that build id, which may also be a dwz alt file. The caller closes it.
func (c *Client) Debuginfo(ctx context.Context, buildID string) (*os.File, error) {
	return c.get(ctx, debuginfo(buildID))
}

// Cached is Debuginfo for a file that is in the cache. It asks no server.
func (c *Client) Cached(buildID string) (*os.File, bool) {
	a := debuginfo(buildID)
	if c.configErr != nil || !buildIDPattern.MatchString(a.buildID) {
		return nil, false
	}
	file, _ := c.cache.open(a)
	return file, file != nil
}

func debuginfo(buildID string) artifact {
	buildID = strings.ToLower(buildID)
	return artifact{
		buildID: buildID, urlPath: "debuginfo", cacheNames: []string{"debuginfo"},
		check: func(file *os.File) error { return checkBuildID(file, buildID) },
	}
}

// Source returns a source file of that build, given its absolute path in the debug information.
// The caller closes it.
func (c *Client) Source(ctx context.Context, buildID, sourcePath string) (*os.File, error) {
	if !path.IsAbs(sourcePath) {
		return nil, fmt.Errorf("debuginfod serves sources by absolute path, and the build recorded only %q", sourcePath)
	}
	sourcePath = path.Clean(sourcePath)
	parts := strings.Split(sourcePath, "/")
	for i, part := range parts {
		// Servers take a bare + for a space, so escape more than a path needs.
		parts[i] = strings.ReplaceAll(url.QueryEscape(part), "+", "%20")
	}
	return c.get(ctx, artifact{
		buildID: strings.ToLower(buildID), urlPath: "source" + strings.Join(parts, "/"),
		cacheNames: sourceCacheNames(sourcePath), check: func(*os.File) error { return nil },
	})
}

// artifact is a file that a server may have.
type artifact struct {
	buildID, urlPath string
	cacheNames       []string // what versions of elfutils call it
	check            func(*os.File) error
}

var buildIDPattern = regexp.MustCompile(`^([0-9a-f]{2}){1,64}$`)

func (c *Client) get(ctx context.Context, a artifact) (*os.File, error) {
	if c.configErr != nil {
		return nil, c.configErr
	}
	if !buildIDPattern.MatchString(a.buildID) {
		return nil, fmt.Errorf("%q is not a build id", a.buildID)
	}
	if file, missing := c.cache.open(a); file != nil {
		return file, nil
	} else if missing {
		return nil, ErrNotFound
	}
	c.cache.clean()
	file, err := c.fetch(ctx, a)
	if errors.Is(err, ErrNotFound) {
		c.cache.recordMiss(a)
	}
	return file, err
}

func checkBuildID(file *os.File, want string) error {
	f, err := symtab.Open(file)
	if err != nil {
		return fmt.Errorf("it is not a whole ELF file: %w", err)
	}
	if got := symtab.BuildID(f); got != want {
		return fmt.Errorf("its build id is %q, not %s", got, want)
	}
	return nil
}

package debuginfod

import (
	"context"
	"net/url"
	"os"
	"slices"
	"time"
)

// publicMark is an empty file beside a cached debug file that a server gave with no credentials. The cache is closed to
// other users, but any of them could download that file. The name matches artifactPattern, so clean removes it.
const publicMark = "debuginfo.public"

// IsPublic reports whether any user of this machine could download the cached debug file with that build id.
func (c *Client) IsPublic(buildID string) bool {
	return buildIDPattern.MatchString(buildID) && os.Chtimes(c.cache.path(buildID, publicMark), time.Now(), time.Time{}) == nil
}

// PublicDebuginfo is Debuginfo from only the servers that need no credentials. It asks them even for a file that is in
// the cache, unless that IsPublic.
func (c *Client) PublicDebuginfo(ctx context.Context, buildID string) (*os.File, error) {
	if c.configErr != nil || !buildIDPattern.MatchString(buildID) || c.IsPublic(buildID) {
		return c.Debuginfo(ctx, buildID)
	}
	anonymous := *c
	anonymous.headersFile = ""
	anonymous.servers = slices.DeleteFunc(slices.Clone(c.servers), func(server string) bool { return !anonymous.isAnonymous(server) })
	return anonymous.fetch(ctx, debuginfo(buildID))
}

// isAnonymous reports whether a request to a server has nothing in it that another user could not send.
func (c *Client) isAnonymous(server string) bool {
	address, err := url.Parse(server)
	return err == nil && address.Scheme != "file" && address.User == nil && c.headersFile == ""
}

// noteAnswer follows a download from a server.
func (c *Client) noteAnswer(server string, a artifact) {
	if a.urlPath == "debuginfo" && c.isAnonymous(server) {
		_ = os.WriteFile(c.cache.path(a.buildID, publicMark), nil, 0o600) // without it, the file is downloaded again
	}
}

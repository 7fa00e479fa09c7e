package push

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
)

const (
	profilesPath = "/v1development/profiles"
	grpcPort     = "4317"
	example      = `as in "http://localhost:4318"`
)

// Endpoint is where requests go. Its headers, and its URL's user and query, are secrets: no error repeats any part of
// what it was made from.
type Endpoint struct {
	url     *url.URL
	headers http.Header
}

// NewEndpoint takes a receiver's base URL, or its whole URL for profiles. An error starts with "url: ".
func NewEndpoint(address string) (Endpoint, error) {
	e, err := NewExactEndpoint(address)
	if err != nil {
		return e, err
	}
	base := strings.TrimRight(e.url.EscapedPath(), "/")
	for _, signal := range []string{"/v1/traces", "/v1/metrics", "/v1/logs"} {
		if strings.HasSuffix(base, signal) {
			return Endpoint{}, invalid("url: %s takes no profiles; leave it out, and proffs adds %s", signal, profilesPath)
		}
	}
	if !strings.HasSuffix(base, "/profiles") {
		base += profilesPath
	}
	e.url.Path, e.url.RawPath = "/", ""
	e.url = e.url.JoinPath(base)
	return e, nil
}

// NewExactEndpoint is NewEndpoint for a URL whose path is to stay as it is.
func NewExactEndpoint(address string) (Endpoint, error) {
	u, err := parseURL(strings.TrimSpace(address))
	return Endpoint{u, http.Header{}}, err
}

// WithHeaders adds headers, in place of any with the same names. An error starts with "headers: ".
func (e Endpoint) WithHeaders(headers map[string]string) (Endpoint, error) {
	checked, err := parseHeaders(headers)
	e.headers = e.headers.Clone()
	maps.Copy(e.headers, checked)
	return e, err
}

// SameServer reports whether both have one scheme, host and port. It is false if other is the zero value.
func (e Endpoint) SameServer(other Endpoint) bool {
	return other.url != nil && e.url.Scheme == other.url.Scheme && strings.EqualFold(e.host(), other.host())
}

// host has a port only if that is not the scheme's own.
func (e Endpoint) host() string {
	return strings.TrimSuffix(e.url.Host, map[string]string{"http": ":80", "https": ":443"}[e.url.Scheme])
}

// String leaves the secrets out.
func (e Endpoint) String() string { return e.url.Scheme + "://" + e.url.Host + e.url.EscapedPath() }

func (e Endpoint) hasSecrets() bool {
	return len(e.headers) > 0 || e.url.User != nil || e.url.RawQuery != ""
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func parseURL(address string) (*url.URL, error) {
	switch scheme, _, _ := strings.Cut(strings.ToLower(address), "://"); {
	case address == "":
		return nil, invalid("url: it is missing; give the receiver's, %s", example)
	case scheme == "grpc" || scheme == "grpcs":
		return nil, invalid("url: proffs sends OTLP over HTTP, not gRPC; give the receiver's HTTP address, %s", example)
	case scheme != "http" && scheme != "https": // a guess could send the headers unencrypted
		return nil, invalid("url: it must start with http:// or https://, %s", example)
	}
	u, err := url.Parse(address)
	// A / ? or # in a password makes its beginning look like the host, and the rest like what follows the host.
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery, "@") || u.Fragment != "" || strings.Contains(address, " ") {
		return nil, invalid("url: it is not well formed; write it %s, with %%XX for any of @/?#%% or a space in a password or a query", example)
	}
	if u.Hostname() == "" {
		return nil, invalid("url: it has no host; write it %s", example)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, invalid("url: its port must be from 1 to 65535, %s", example)
	}
	return u, nil
}

var (
	headerName  = regexp.MustCompile("^[-0-9A-Za-z!#$%&'*+.^_`|~]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
)

func parseHeaders(given map[string]string) (http.Header, error) {
	headers := http.Header{}
	for _, spelling := range slices.Sorted(maps.Keys(given)) {
		name, value := http.CanonicalHeaderKey(strings.TrimSpace(spelling)), strings.TrimSpace(given[spelling])
		switch {
		case !headerName.MatchString(name): // it may be a name and its value together
			return nil, invalid(`headers: a name holds a space, a colon or the like; write each as in Authorization = "Bearer …"`)
		case !headerValue.MatchString(value):
			return nil, invalid("headers: the value of %s holds a line break or another control character; remove it", name)
		case headers[name] != nil:
			return nil, invalid("headers: %s is given twice; keep one", name)
		case slices.Contains([]string{"Content-Type", "Content-Encoding", "Content-Length", "Transfer-Encoding", "Accept-Encoding"}, name):
			return nil, invalid("headers: proffs sets %s itself; remove it", name)
		}
		headers.Set(name, value)
	}
	return headers, nil
}

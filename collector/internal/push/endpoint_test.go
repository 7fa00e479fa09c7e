package push

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// secret is in every credential of these tests.
const secret = "hunter2"

func TestURLsAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"http://c:4318":                            "http://c:4318/v1development/profiles",
		" HTTP://c:4318/\n":                        "http://c:4318/v1development/profiles",
		"https://c/otlp//":                         "https://c/otlp/v1development/profiles",
		"http://[::1]:4318/v1development/profiles": "http://[::1]:4318/v1development/profiles",
		"http://c/v1development/profiles/":         "http://c/v1development/profiles",
		"http://c/a%2Fb/v1/profiles":               "http://c/a%2Fb/v1/profiles",
		"https://me:hunter2@c?key=hunter2":         "https://me:hunter2@c/v1development/profiles?key=hunter2",
		"https://me:hunter2@x@c":                   "https://me:hunter2%40x@c/v1development/profiles",
	} {
		e, err := NewEndpoint(typed)
		if err != nil || e.url.String() != want || strings.Contains(e.String(), secret) {
			t.Errorf("%q: got %v (%v), want %s", typed, e.url, err, want)
		}
	}
}

func TestMistakesAreNamedWithoutSecrets(t *testing.T) {
	for _, c := range []struct{ url, name, value, want string }{
		{url: " ", want: "url: it is missing"},
		{url: "me:hunter2@c:4318", want: "url: it must start with http"},
		{url: "http:/c?hunter2", want: "url: it must start with http"},
		{url: "grpc://c:4317", want: "url: proffs sends OTLP over HTTP, not gRPC"},
		{url: "http://:4318", want: "url: it has no host"},
		{url: "http://c:70000", want: "url: its port"},
		{url: "http://me:hunter2", want: "url: it is not well formed"},
		{url: "http://hunter2:1/x@c", want: "url: it is not well formed"},
		{url: "http://hunter2:1?x@c", want: "url: it is not well formed"},
		{url: "http://hunter2:1#x@c", want: "url: it is not well formed"},
		{url: "http://me:hunter2%@c", want: "url: it is not well formed"},
		{url: "http://c?key=a hunter2", want: "url: it is not well formed"},
		{url: "http://c/v1/traces/", want: "url: /v1/traces takes no profiles"},
		{"http://c", "Authorization: Bearer hunter2", "", "headers: a name holds"},
		{"http://c", "x-key", "a\nhunter2", "headers: the value of X-Key holds a line break"},
		{"http://c", "x-other", "hunter2", "headers: X-Other is given twice"},
		{"http://c", "content-type", "hunter2", "headers: proffs sets Content-Type"},
	} {
		e, err := NewEndpoint(c.url)
		if err == nil {
			_, err = e.WithHeaders(map[string]string{c.name: c.value, "X-OTHER": secret})
		}
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	date := func(later time.Duration) string { return now.Add(later).Format(http.TimeFormat) }
	for _, c := range []struct {
		value, theirClock string
		want              time.Duration
	}{
		{"7", "", 7 * time.Second}, {"", "", 0}, {"-1", "", 0}, {"soon", "", 0}, {"99999999999999999999", "", time.Hour},
		{date(time.Minute), "", time.Minute}, {date(-time.Minute), "", 0}, {date(25 * time.Hour), date(25*time.Hour - time.Second), time.Second},
	} {
		if got := retryAfter(http.Header{"Retry-After": {c.value}, "Date": {c.theirClock}}, now); got != c.want {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

// FuzzURL checks that what is accepted makes a request for profiles, and is accepted again unchanged.
func FuzzURL(f *testing.F) {
	f.Add("https://me:pw@[::1]:4318/a%2Fb/?k=v")
	f.Fuzz(func(t *testing.T, typed string) {
		e, err := NewEndpoint(typed)
		if err != nil {
			return
		}
		again, err := NewEndpoint(e.url.String())
		if err != nil || again.String() != e.String() || !strings.HasSuffix(e.String(), "/profiles") {
			t.Errorf("%q became %v, and then %v (%v)", typed, e.url, again.url, err)
		}
	})
}

func FuzzStatusMessage(f *testing.F) {
	f.Add("\x08\x03\x12\x02no")
	f.Fuzz(func(t *testing.T, status string) {
		if message := statusMessage([]byte(status)); !strings.Contains(status, message) {
			t.Errorf("%q is not in %q", message, status)
		}
	})
}

func TestSameServer(t *testing.T) {
	one, _ := NewEndpoint("https://c/otlp")
	for address, want := range map[string]bool{"https://C": true, "https://c:443": true, "https://c:80": false, "http://c:443": false, "https://d": false} {
		if other, err := NewEndpoint(address); err != nil || one.SameServer(other) != want {
			t.Errorf("%s: %v, want %v", address, err, want)
		}
	}
}

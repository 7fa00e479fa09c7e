package push

import (
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	profiles "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"
)

const (
	roomy   = 1 << 20
	forEver = time.Minute
)

// rig is a sender and its log, which may be read once it has closed.
type rig struct {
	*Sender
	t   *testing.T
	log *strings.Builder
}

func start(t *testing.T, url string, headers map[string]string, change ...func(*Config)) rig {
	t.Helper()
	to, err := NewEndpoint(url)
	if err == nil {
		to, err = to.WithHeaders(headers)
	}
	if err != nil {
		t.Fatal(err)
	}
	written := new(strings.Builder)
	config := Config{To: to, Agent: "proffs/1", Log: slog.New(slog.NewTextHandler(written, nil)), Timeout: forEver, FirstPause: 100 * time.Microsecond}
	for _, change := range change {
		change(&config)
	}
	return rig{Start(config), t, written}
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// add queues a request that serialOf tells from the others.
func (r rig) add(serial int, samples uint64, limit int) {
	r.Add(&service.ExportProfilesServiceRequest{Dictionary: &profiles.ProfilesDictionary{StringTable: []string{fmt.Sprint(serial)}}}, samples, limit)
}

func serialOf(t *testing.T, r *http.Request) (serial int) {
	var request service.ExportProfilesServiceRequest
	unzipped, err := gzip.NewReader(r.Body)
	if err != nil {
		t.Error(err)
		return -1
	}
	encoded, err := io.ReadAll(unzipped)
	if err == nil {
		err = proto.Unmarshal(encoded, &request)
	}
	if err == nil {
		_, err = fmt.Sscan(request.Dictionary.StringTable[0], &serial)
	}
	if err != nil {
		t.Error(err)
	}
	return serial
}

func (r rig) await(what string, holds func(Status) bool) Status {
	r.t.Helper()
	for start := time.Now(); time.Since(start) < forEver; time.Sleep(time.Millisecond) {
		if status := r.Status(); holds(status) {
			return status
		}
	}
	r.t.Fatalf("gave up waiting until %s: %+v", what, r.Status())
	return Status{}
}

func isDrained(s Status) bool  { return s.Queued == 0 }
func hasProblem(s Status) bool { return s.Problem != "" }

func answer(code int, kind, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func partly(rejected int64, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := proto.Marshal(&service.ExportProfilesServiceResponse{
			PartialSuccess: &service.ExportProfilesPartialSuccess{RejectedProfiles: rejected, ErrorMessage: message},
		})
		if err != nil {
			panic(err)
		}
		answer(200, protobufType, string(body))(w, r)
	}
}

// raw answers with bytes that need not be HTTP, and hangs up.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the client may have gone
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, text)
			conn.Close()
		}
	}
}

func TestRequest(t *testing.T) {
	got := make(chan string, 1)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		got <- fmt.Sprintln(r.Method, r.Host, r.URL, user, password, r.UserAgent(), r.Header["X-Key"], r.Header["Content-Type"], r.Header["Content-Encoding"], serialOf(t, r))
	})
	r := start(t, strings.Replace(url, "//", "//me:pw@", 1)+"?a=b", map[string]string{"x-key": " k\n", "host": "front"})
	r.add(7, 3, roomy)
	r.Close(forEver)
	if got, want := <-got, "POST front /v1development/profiles?a=b me pw proffs/1 [k] [application/x-protobuf] [gzip] 7\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if s := r.Status(); s != (Status{Sent: 3}) {
		t.Errorf("got %+v", s)
	}
}

func TestAnswers(t *testing.T) {
	const retried, sent, dropped = "2 attempts, 5 sent, 0 dropped", "1 attempts, 5 sent, 0 dropped", "1 attempts, 0 sent, 5 dropped"
	for name, c := range map[string]struct {
		first         http.HandlerFunc
		want, problem string
	}{
		"success":     {partly(0, ""), sent, ""},
		"plain OK":    {answer(202, "text/plain", "OK"), sent, ""},
		"warning":     {partly(0, "old"), sent, `with a warning ("old")`},
		"cut short":   {raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"), sent, "the rest of its answer was lost"},
		"partly":      {partly(1, "too deep"), dropped, `rejected 1 of a request's profiles ("too deep")`},
		"login page":  {answer(200, "text/html", "<p>"), dropped, "a web page"},
		"huge answer": {answer(503, "", strings.Repeat("x", answerBytes+1)), dropped, "over 4 MiB"},
		"400":         {answer(400, protobufType, "\x08\x03\x12\x03no\x1b"), dropped, `400 Bad Request ("no\x1b"); check that it reads the protocol`},
		"401":         {answer(401, "", ""), dropped, "check the credentials"},
		"404":         {answer(404, "", ""), dropped, "service.profilesSupport"},
		"408":         {answer(408, "", ""), dropped, "408"},
		"413":         {answer(413, "", ""), dropped, "requests of 4 MiB"},
		"500":         {answer(500, "", strings.Repeat("y", 999)), dropped, `("` + strings.Repeat("y", 200) + `")`},
		"429":         {answer(429, "", ""), retried, "tries again"},
		"502":         {answer(502, "", ""), retried, "502"},
		"503":         {answer(503, "", ""), retried, "503"},
		"504":         {answer(504, "", ""), retried, "504"},
		"hang-up":     {raw(""), retried, "hung up"},
		"not HTTP":    {raw("\x00\x00\x06\x04\x00\n"), retried, "not gRPC"},
		"moved here":  {http.RedirectHandler("/new", http.StatusPermanentRedirect).ServeHTTP, retried, ""},
		"made a GET":  {http.RedirectHandler("/new", http.StatusFound).ServeHTTP, dropped, `("/new"); proffs does not follow`},
	} {
		var attempts atomic.Int32
		r := start(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if serialOf(t, r); attempts.Add(1) == 1 {
				c.first(w, r)
			}
		}), nil)
		r.add(1, 5, roomy)
		s := r.await(name, isDrained)
		r.Close(0)
		got := fmt.Sprintf("%d attempts, %d sent, %d dropped", attempts.Load(), s.Sent, s.Dropped)
		if got != c.want || !strings.Contains(s.Problem, c.problem) || (s.Problem == "") != (c.problem == "") || s.Failing != (got == dropped) {
			t.Errorf("%s: %s, %+v", name, got, s)
		}
	}
}

func TestNoAnswerIsExplained(t *testing.T) {
	secure := httptest.NewUnstartedServer(answer(200, "", ""))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	gone := httptest.NewServer(nil)
	plain := serve(t, answer(200, "", ""))
	slow := serve(t, func(_ http.ResponseWriter, r *http.Request) { serialOf(t, r); <-r.Context().Done() })
	gone.Close()
	for url, want := range map[string]string{
		gone.URL:   "connection refused); check that the receiver runs",
		secure.URL: "SSL_CERT_FILE",
		strings.Replace(secure.URL, "https", "http", 1): "https:// if it wants TLS",
		strings.Replace(plain, "http", "https", 1):      "start url with http://",
		slow: "no answer within 20ms",
	} {
		r := start(t, url+"?key="+secret, nil, func(c *Config) {
			if url == slow {
				c.Timeout = 20 * time.Millisecond
			}
		})
		r.add(1, 1, roomy)
		s := r.await("it fails", hasProblem)
		if r.Close(0); !strings.Contains(s.Problem, want) || strings.Contains(r.log.String(), secret) {
			t.Errorf("%s: got %q, want %q\n%s", url, s.Problem, want, r.log)
		}
	}
}

func TestSecretsStayOut(t *testing.T) {
	elsewhere := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("another server got %v", r.Header) })
	for name, echo := range map[string]func(string) http.HandlerFunc{
		"body":        func(text string) http.HandlerFunc { return answer(401, "text/plain", text) },
		"partly":      func(text string) http.HandlerFunc { return partly(1, text) },
		"warning":     func(text string) http.HandlerFunc { return partly(0, text) },
		"status line": func(text string) http.HandlerFunc { return raw("HTTP/1.1 400 " + text + "\r\n\r\n") },
		"not HTTP":    func(text string) http.HandlerFunc { return raw(text + "\r\n\r\n") },
		"redirect": func(text string) http.HandlerFunc {
			return http.RedirectHandler(elsewhere+"/"+text, http.StatusTemporaryRedirect).ServeHTTP
		},
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			echo(r.Header.Get("X-Key")+r.URL.Query().Get("key")+password)(w, r)
		})
		for _, r := range []rig{
			start(t, url, map[string]string{"X-Key": secret}),
			start(t, url+"?key="+secret, nil),
			start(t, strings.Replace(url, "//", "//me:"+secret+"@", 1), nil),
		} {
			r.add(1, 1, roomy)
			s := r.await(name, hasProblem)
			if r.Close(0); strings.Contains(s.Problem+r.log.String(), secret) {
				t.Errorf("%s: %s\n%s", name, s.Problem, r.log)
			}
		}
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	attempts := make(chan time.Time, 2)
	r := start(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if attempts <- time.Now(); len(attempts) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}), nil)
	r.add(1, 1, roomy)
	r.await("it is throttled", hasProblem)
	r.Close(forEver)
	if first := <-attempts; r.Status().Sent != 1 || (<-attempts).Sub(first) < time.Second {
		t.Errorf("no retry, or one too early: %+v", r.Status())
	}
}

func TestCloseTriesOnceMore(t *testing.T) {
	for _, c := range []struct{ failures, sent int32 }{{1, 2}, {9, 0}} {
		var attempts atomic.Int32
		r := start(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if attempts.Add(1) <= c.failures {
				w.WriteHeader(http.StatusBadGateway)
			}
		}), nil, func(c *Config) { c.FirstPause = time.Hour })
		r.add(1, 1, roomy)
		r.add(2, 1, roomy)
		r.await("it fails", hasProblem)
		r.Close(time.Hour)
		if want := fmt.Sprintf("sent=%d dropped=%d", c.sent, 2-c.sent); !strings.Contains(r.log.String(), want) {
			t.Errorf("no %s in:\n%s", want, r.log)
		}
	}
}

func TestHungReceiverHoldsNobodyUp(t *testing.T) {
	r := start(t, serve(t, func(_ http.ResponseWriter, r *http.Request) { serialOf(t, r); <-r.Context().Done() }), nil,
		func(c *Config) { c.Timeout = time.Hour })
	for serial := range 50 {
		r.add(serial, 2, 300)
	}
	if s := r.Status(); s.QueuedBytes > 300 || s.Queued+s.Dropped != 100 || !strings.Contains(s.Problem, "the queue is full") {
		t.Errorf("got %+v", s)
	}
	r.Close(10 * time.Millisecond)
	if s := r.Status(); s.Dropped != 100 || s.Queued != 0 || s.QueuedBytes != 0 {
		t.Errorf("got %+v", s)
	}
}

// TestEverySampleIsCounted gives request n that many samples, and has the receiver fail at random.
func TestEverySampleIsCounted(t *testing.T) {
	for seed := range uint64(4) {
		var (
			mu      sync.Mutex
			arrived []int
		)
		fate, limit := rand.New(rand.NewPCG(seed, 1)), []int{roomy, 200}[seed%2]
		r := start(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			switch serial, n := serialOf(t, r), fate.IntN(8); {
			case n < 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			case n == 2:
				raw("")(w, r)
			case n == 3 && limit != roomy:
				w.WriteHeader(http.StatusInternalServerError)
			default:
				arrived = append(arrived, serial)
			}
		}), nil)
		var added, got uint64
		for serial := 1; serial <= 60; serial++ {
			r.add(serial, uint64(serial), limit)
			added += uint64(serial)
			if s := r.Status(); s.Sent+s.Dropped+s.Queued != added || s.QueuedBytes > limit {
				t.Fatalf("seed %d: %+v after %d samples", seed, s, added)
			}
		}
		s := r.await("all is settled", isDrained)
		r.Close(0)
		mu.Lock()
		for _, serial := range arrived {
			got += uint64(serial)
		}
		if s.Sent != got || s.Dropped != added-got || limit == roomy && got != added || !slices.IsSorted(arrived) || len(slices.Compact(arrived)) != len(arrived) {
			t.Errorf("seed %d: %+v, but these arrived: %v", seed, s, arrived)
		}
		mu.Unlock()
		if lines := strings.Count(r.log.String(), "\n"); lines > 3 {
			t.Errorf("seed %d: the log is flooded:\n%s", seed, r.log)
		}
	}
}

func TestAtMostOnceRepeatsOnlyWhatCannotHaveArrived(t *testing.T) {
	const hangUp = 0
	for answer, wantAttempts := range map[int]int32{
		hangUp: 1, http.StatusTooManyRequests: 1, http.StatusBadGateway: 1, http.StatusGatewayTimeout: 1, http.StatusServiceUnavailable: 2,
	} {
		var attempts atomic.Int32
		r := start(t, serve(t, func(w http.ResponseWriter, request *http.Request) {
			serialOf(t, request)
			switch {
			case attempts.Add(1) > 1:
			case answer == hangUp:
				panic(http.ErrAbortHandler)
			default:
				w.WriteHeader(answer)
			}
		}), nil, func(c *Config) { c.AtMostOnce = true })
		r.add(1, 5, roomy)
		status := r.await("it is settled", func(s Status) bool { return s.Queued == 0 })
		r.Close(forEver)
		if attempts.Load() != wantAttempts || (status.Dropped == 5) != (wantAttempts == 1) || wantAttempts == 1 && !strings.Contains(status.Problem, "twice") {
			t.Errorf("answer %d: %d attempts, and %+v", answer, attempts.Load(), status)
		}
	}

	closed := httptest.NewServer(nil)
	closed.Close()
	r := start(t, closed.URL, nil, func(c *Config) { c.AtMostOnce = true })
	defer r.Close(0)
	r.add(1, 5, roomy)
	if status := r.await("it fails", func(s Status) bool { return s.Failing }); status.Queued != 5 {
		t.Errorf("with no connection: %+v", status)
	}
}

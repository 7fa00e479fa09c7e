package push

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType  = "application/x-protobuf"
	answerBytes   = 4 << 20
	maxRetryAfter = time.Hour
	maxRedirects  = 5
)

// outcome is what became of one attempt.
type outcome struct {
	verdict verdict
	problem string        // the cause and the next step; with accepted, a warning
	after   time.Duration // the least pause before a retry
}

type verdict uint8

const (
	accepted verdict = iota
	refused          // for good
	retry
)

// client makes single attempts.
type client struct {
	Config
	http *http.Client
}

func newClient(config Config) *client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxResponseHeaderBytes, transport.TLSClientConfig = 64<<10, config.TLS
	return &client{config, &http.Client{Transport: transport, Timeout: config.Timeout, CheckRedirect: checkRedirect}}
}

// checkRedirect follows a redirect only if it keeps the body (307 or 308), and takes it and the headers to no other
// server.
func checkRedirect(next *http.Request, via []*http.Request) error {
	origin := via[0].URL
	if next.Method != http.MethodPost || next.URL.Scheme != origin.Scheme || next.URL.Host != origin.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func (c *client) newRequest(ctx context.Context, gzipped []byte) (_ *http.Request, err error) {
	body, headers := gzipped, c.To.headers.Clone()
	if !c.Uncompressed {
		headers.Set("Content-Encoding", "gzip")
	} else if body, err = decompress(gzipped); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.To.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	headers.Set("User-Agent", cmp.Or(headers.Get("User-Agent"), c.Agent))
	headers.Set("Content-Type", protobufType)
	request.Header, request.Host = headers, cmp.Or(headers.Get("Host"), request.Host)
	return request, nil
}

func (c *client) post(ctx context.Context, gzipped []byte) outcome {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request, err := c.newRequest(httptrace.WithClientTrace(ctx, trace), gzipped)
	if err != nil {
		return outcome{verdict: refused, problem: "no request can be made of url; write it " + example}
	}
	response, err := c.http.Do(request)
	o, mayHaveArrived := outcome{verdict: retry}, connected.Load()
	if err != nil {
		o.problem = c.explainNoAnswer(err)
	} else {
		defer response.Body.Close()
		o, mayHaveArrived = c.classify(response), response.StatusCode != http.StatusServiceUnavailable
	}
	if o.verdict == retry && c.AtMostOnce && mayHaveArrived {
		o.verdict, o.problem = refused, o.problem+"; the request is not sent again, as the receiver would count twice what it has taken"
	} else if o.verdict == retry {
		o.problem += "; proffs tries again"
	}
	if o.verdict != accepted && c.To.url.Port() == grpcPort {
		o.problem += "; note that " + grpcPort + " is the port for gRPC, and proffs needs the one for HTTP, usually 4318"
	}
	return o
}

// explainNoAnswer never shows err whole, which holds the URL and may hold what the server sent.
func (c *client) explainNoAnswer(err error) string {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("the receiver's certificate is refused (%v); for a private CA, start proffs with SSL_CERT_FILE naming its PEM file", untrusted.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the receiver does not speak TLS; if it is not meant to, start url with http://"
	}
	network, _ := errors.AsType[*net.OpError](err)
	if network != nil && network.Op != "read" && network.Op != "write" && network.Op != "readfrom" {
		return fmt.Sprintf("cannot connect (%v); check that the receiver runs, and that url has its host and its HTTP port, usually 4318", network)
	}
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return fmt.Sprintf("no answer within %v; check the receiver's load, and the network", c.http.Timeout)
	}
	return "the receiver hung up, or its answer is not HTTP; check that url has its port for OTLP over HTTP, not gRPC, and https:// if it wants TLS"
}

func (c *client) classify(response *http.Response) outcome {
	code := response.StatusCode
	answered := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", code, http.StatusText(code)))
	body, err := io.ReadAll(io.LimitReader(response.Body, answerBytes+1))
	if len(body) > answerBytes {
		return outcome{verdict: refused, problem: answered + " with over 4 MiB; check that url names an OTLP receiver"}
	}
	kind := response.Header.Get("Content-Type")
	if code/100 == 2 {
		if err != nil { // the status says that it has the samples, so a retry would double them
			return outcome{verdict: accepted, problem: answered + ", but the rest of its answer was lost; see its log"}
		}
		return c.classifySuccess(kind, body)
	}
	message := string(body)
	if strings.HasPrefix(kind, protobufType) {
		message = statusMessage(body)
	}
	o := outcome{verdict: refused}
	next := "see its log"
	switch code {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		o.verdict, o.after, next = retry, retryAfter(response.Header, time.Now()), "if this lasts, see its log and its limits"
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		next = "check the credentials in headers"
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		next = "check the path in url; a Collector needs a pipeline for profiles, and --feature-gates=service.profilesSupport"
	case http.StatusBadRequest, http.StatusUnsupportedMediaType:
		next = "check that it reads the protocol that status names, over HTTP, and that url has https:// if it wants TLS"
	case http.StatusRequestEntityTooLarge:
		next = "let it take requests of 4 MiB, or shorten interval"
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		message, next = response.Header.Get("Location"), "proffs does not follow this redirect, so put the final address in url"
	}
	o.problem = answered + c.quote(message) + "; " + next
	return o
}

func (c *client) classifySuccess(kind string, body []byte) outcome {
	if strings.HasPrefix(kind, "text/html") {
		return outcome{verdict: refused, problem: "the answer is a web page; check that url names an OTLP receiver, with no login page before it"}
	}
	var answer service.ExportProfilesServiceResponse
	if !strings.HasPrefix(kind, protobufType) || proto.Unmarshal(body, &answer) != nil {
		return outcome{verdict: accepted} // some receivers say "OK" or "{}"
	}
	switch partial := answer.GetPartialSuccess(); {
	case partial.GetRejectedProfiles() > 0: // it does not say which, so none of the samples is known to have arrived
		return outcome{verdict: refused, problem: fmt.Sprintf("the receiver rejected %d of a request's profiles%s; see its log",
			partial.GetRejectedProfiles(), c.quote(partial.GetErrorMessage()))}
	case partial.GetErrorMessage() != "":
		return outcome{verdict: accepted, problem: "the receiver took the samples with a warning" + c.quote(partial.GetErrorMessage()) + "; see its log"}
	}
	return outcome{verdict: accepted}
}

// quote is the only way that a receiver's text gets into a message. It is withheld whenever the endpoint has secrets,
// as a receiver may repeat one in any encoding.
func (c *client) quote(message string) string {
	switch message = strings.TrimSpace(message); {
	case message == "":
		return ""
	case c.To.hasSecrets():
		return " (its words are not shown, as they could repeat a credential)"
	}
	return fmt.Sprintf(" (%.200q)", message)
}

// statusMessage returns the message of a google.rpc.Status, or "".
func statusMessage(status []byte) string {
	const messageField = 2
	for {
		field, kind, size := protowire.ConsumeField(status)
		if size < 0 {
			return ""
		}
		if field == messageField && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(status)
			message, _ := protowire.ConsumeString(status[tag:])
			return message
		}
		status = status[size:]
	}
}

// retryAfter reads seconds or a date. A date counts from the receiver's own, since the clocks may differ.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	return min(max(date.Sub(now), 0), maxRetryAfter)
}

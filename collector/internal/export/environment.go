package export

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/push"
	"github.com/proffs/proffs/collector/refusal"
)

// environment is OpenTelemetry's standard variables, which fill in what a Config leaves out.
type environment func(name string) string

// variable is one of them. Its value may be a secret, so no error repeats that.
type variable struct{ name, value string }

func (v variable) invalid(problem string) error {
	return refusal.New(refusal.Invalid, "%s: %s", v.name, problem)
}

func (e environment) get(name string) variable { return variable{name, strings.TrimSpace(e(name))} }

const (
	anySignal    = "OTEL_EXPORTER_OTLP_"
	onlyProfiles = anySignal + "PROFILES_"
)

func (e environment) exporter(setting string) variable {
	if v := e.get(onlyProfiles + setting); v.value != "" {
		return v
	}
	return e.get(anySignal + setting)
}

// pairs reads KEY=VALUE,KEY=VALUE, with %XX in either.
func (v variable) pairs() (map[string]string, error) {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(v.value, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, ok := strings.Cut(pair, "=")
		key, keyErr := url.PathUnescape(strings.TrimSpace(key))
		value, valueErr := url.PathUnescape(strings.TrimSpace(value))
		if !ok || key == "" || keyErr != nil || valueErr != nil {
			return nil, v.invalid("write it as KEY=VALUE,KEY=VALUE, with %2C for a comma and %25 for a percent sign in a value")
		}
		pairs[key] = value
	}
	return pairs, nil
}

// labels returns the attributes for every resource.
func (e environment) labels(configured map[string]string) (map[string]string, error) {
	labels, err := e.get("OTEL_RESOURCE_ATTRIBUTES").pairs()
	if err != nil {
		return nil, err
	}
	if service := e.get("OTEL_SERVICE_NAME").value; service != "" {
		labels["service.name"] = service
	}
	maps.Copy(labels, configured)
	return labels, nil
}

// endpoint returns the receiver that the variables name. The one for profiles alone is a whole URL.
func (e environment) endpoint() (push.Endpoint, error) {
	v, parse := e.exporter("ENDPOINT"), push.NewEndpoint
	if strings.HasPrefix(v.name, onlyProfiles) {
		parse = push.NewExactEndpoint
	}
	if v.value == "" {
		return push.Endpoint{}, refusal.New(refusal.Invalid,
			`url: it is missing; give the receiver's, as in "http://localhost:4318", or set %s`, v.name)
	}
	if protocol := e.exporter("PROTOCOL"); strings.EqualFold(protocol.value, "grpc") {
		return push.Endpoint{}, protocol.invalid("proffs sends OTLP over HTTP, not gRPC; give the receiver's HTTP address as url in [export]")
	}
	to, err := parse(v.value)
	if err != nil {
		return to, v.invalid(strings.TrimPrefix(err.Error(), "url: "))
	}
	return to, nil
}

// delivery returns where and how to send.
func (e environment) delivery(config Config) (push.Config, error) {
	standard, err := e.endpoint()
	to := standard
	if config.URL != "" {
		to, err = push.NewEndpoint(config.URL)
	}
	if err != nil {
		return push.Config{}, err
	}
	c := push.Config{To: to, Timeout: attemptTimeout, FirstPause: time.Second}
	// Variables that name another receiver hold that one's credentials.
	if e.exporter("ENDPOINT").value == "" || to.SameServer(standard) {
		if err := e.adjust(&c); err != nil {
			return c, err
		}
	}
	c.To, err = c.To.WithHeaders(config.Headers)
	return c, err
}

func (e environment) adjust(c *push.Config) error {
	v := e.exporter("HEADERS")
	headers, err := v.pairs()
	if err != nil {
		return err
	}
	if c.To, err = c.To.WithHeaders(headers); err != nil {
		return v.invalid(strings.TrimPrefix(err.Error(), "headers: "))
	}
	if v = e.exporter("TIMEOUT"); v.value != "" {
		milliseconds, err := strconv.ParseUint(v.value, 10, 31)
		if err != nil {
			return v.invalid("write a number of milliseconds, as in 10000")
		}
		c.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	switch v = e.exporter("COMPRESSION"); strings.ToLower(v.value) {
	case "", "gzip":
	case "none":
		c.Uncompressed = true
	default:
		return v.invalid("write gzip or none")
	}
	c.TLS, err = e.certificates()
	return err
}

func (e environment) certificates() (*tls.Config, error) {
	config := new(tls.Config)
	if v := e.exporter("CERTIFICATE"); v.value != "" {
		pem, err := os.ReadFile(v.value)
		if err != nil {
			return nil, v.invalid(err.Error())
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, v.invalid("the file has no certificate in PEM form")
		}
	}
	certificate, key := e.exporter("CLIENT_CERTIFICATE"), e.exporter("CLIENT_KEY")
	if cmp.Or(certificate.value, key.value) != "" {
		pair, err := tls.LoadX509KeyPair(certificate.value, key.value)
		if err != nil { // which could repeat a key that was given in place of its path
			return nil, certificate.invalid("it and " + key.name + " must be the paths of two readable PEM files that belong together")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

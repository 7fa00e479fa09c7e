package export

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"

	"github.com/proffs/proffs/collector/internal/push"
)

// variables is an environment. OTEL_EXPORTER_OTLP_ is left out of its names.
type variables map[string]string

func (v variables) get(name string) string { return v[strings.TrimPrefix(name, anySignal)] }

// sendOne posts an empty request as an exporter would.
func sendOne(t *testing.T, config Config, v variables) push.Status {
	t.Helper()
	x, err := New(config, v.get)
	if err != nil {
		t.Fatal(err)
	}
	x.delivery.Log = slog.New(slog.DiscardHandler)
	sender := push.Start(x.delivery)
	sender.Add(&service.ExportProfilesServiceRequest{}, 1, 1<<20)
	sender.Close(time.Minute)
	return sender.Status()
}

func TestVariablesCompleteTheConfig(t *testing.T) {
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprintf("%s %s/%s %s", r.URL.Path, r.Header.Get("A"), r.Header.Get("B"), r.Header.Get("Content-Encoding"))
	}))
	defer server.Close()
	for _, c := range []struct {
		config Config
		env    variables
		want   string
	}{
		{Config{}, variables{"ENDPOINT": server.URL + "/otlp/", "HEADERS": " a = Basic%20eA== , b=1+2,"}, "/otlp/v1development/profiles Basic eA==/1+2 gzip"},
		{Config{}, variables{"ENDPOINT": "grpc://x", "PROFILES_ENDPOINT": server.URL + "/in", "HEADERS": "a=1", "PROFILES_HEADERS": "b=2", "COMPRESSION": "None"}, "/in /2 "},
		{Config{URL: server.URL, Headers: map[string]string{"A": "mine"}}, variables{"HEADERS": "a=1,b=2"}, "/v1development/profiles mine/2 gzip"},
		{Config{URL: server.URL}, variables{"ENDPOINT": server.URL + "/x", "HEADERS": "a=1"}, "/v1development/profiles 1/ gzip"},
		// These are another receiver's.
		{Config{URL: server.URL}, variables{"ENDPOINT": "http://127.0.0.1:1", "HEADERS": "a=1", "TIMEOUT": "soon"}, "/v1development/profiles / gzip"},
		{Config{URL: server.URL}, variables{"ENDPOINT": "127.0.0.1:4317", "PROTOCOL": "grpc", "HEADERS": "a=1"}, "/v1development/profiles / gzip"},
	} {
		if status := sendOne(t, c.config, c.env); status.Sent != 1 {
			t.Errorf("%v: %+v", c.env, status)
		} else if got := <-seen; got != c.want {
			t.Errorf("%v: got %q, want %q", c.env, got, c.want)
		}
	}
}

func TestLabelsOverrideVariables(t *testing.T) {
	env := variables{"OTEL_RESOURCE_ATTRIBUTES": "service.name=a,region=us,team=x%2Cy", "OTEL_SERVICE_NAME": "shop", "TIMEOUT": "1500"}
	x, err := New(Config{URL: "http://127.0.0.1", Labels: map[string]string{"region": "eu"}}, env.get)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"service.name": "shop", "region": "eu", "team": "x,y"}, x.encoder.Labels); diff != "" || x.delivery.Timeout != 1500*time.Millisecond {
		t.Errorf("timeout %v\n%s", x.delivery.Timeout, diff)
	}
}

func TestClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	write := func(kind string, der []byte) string {
		path := t.TempDir() + "/pem"
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	env := variables{"ENDPOINT": server.URL, "CERTIFICATE": write("CERTIFICATE", server.Certificate().Raw)}
	without := sendOne(t, Config{}, env)
	env["CLIENT_CERTIFICATE"], env["CLIENT_KEY"] = env["CERTIFICATE"], write("PRIVATE KEY", key)
	if with := sendOne(t, Config{}, env); without.Sent != 0 || with.Sent != 1 {
		t.Errorf("without a certificate %+v, and with one %+v", without, with)
	}
}

func TestBadVariablesAreNamedAndNotRepeated(t *testing.T) {
	for name, value := range map[string]string{
		"ENDPOINT": "hunter:4318", "PROFILES_ENDPOINT": "http://", "PROTOCOL": "grpc", "HEADERS": "Authorization: hunter", "PROFILES_HEADERS": "a b=hunter",
		"TIMEOUT": "10s", "COMPRESSION": "zstd", "CERTIFICATE": "/dev/null", "CLIENT_KEY": "hunter", "OTEL_RESOURCE_ATTRIBUTES": "a=100%",
	} {
		env := variables{"ENDPOINT": "http://127.0.0.1"}
		env[name] = value
		if _, err := New(Config{}, env.get); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
}

func FuzzPairs(f *testing.F) {
	f.Add("a=1, b = %20x=,")
	f.Fuzz(func(t *testing.T, text string) {
		pairs, err := variable{"V", text}.pairs()
		if _, nameless := pairs[""]; nameless || err == nil && len(pairs) > strings.Count(text, "=") {
			t.Errorf("got %q", pairs)
		}
	})
}

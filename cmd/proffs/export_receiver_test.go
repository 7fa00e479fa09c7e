package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// receiver is the OpenTelemetry Collector's otlpreceiver, on loopback. It keeps its ports from one start to the next.
type receiver struct {
	t                        *testing.T
	program, http, grpc, out string
	child                    *Child
}

// arrival is a sample as testdata/otlpreceiver prints it.
type arrival struct {
	Counter, Type, Unit                     string
	Value, Start, Duration                  int64
	KnownSchema                             bool
	Host, Arch, OS, Service                 string
	PID, VirtualPID, Title, Program, Path   string
	Cgroup, Container, ThreadID, ThreadName string
	Frames                                  []arrivedFrame
}

type arrivedFrame struct{ Method, File, Image, BuildID, Hash, Type string }

func buildReceiver(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "otlpreceiver")
	build := exec.Command("go", "build", "-C", "../../testdata/otlpreceiver", "-buildvcs=false", "-trimpath", "-o", program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as .ci/lint compiles it, so that the build cache has it
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func newReceiver(t *testing.T, program string) *receiver {
	var addresses [2]string
	for i := range addresses {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		Must(t, err)
		defer free.Close()
		addresses[i] = free.Addr().String()
	}
	return &receiver{t: t, program: program, http: addresses[0], grpc: addresses[1], out: filepath.Join(t.TempDir(), "samples")}
}

func (r *receiver) start(flags ...string) {
	r.t.Helper()
	out, err := os.OpenFile(r.out, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Must(r.t, err)
	defer out.Close()
	cmd := exec.Command(r.program, append([]string{"-http", r.http, "-grpc", r.grpc}, flags...)...)
	cmd.Stdout = out
	r.child = StartChild(r.t, cmd)
	r.child.AwaitOutput("ready\n")
}

// startSecure serves HTTPS, and returns the file of the certificate that a client must trust.
func (r *receiver) startSecure() (authority string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	pair, dir := server.TLS.Certificates[0], r.t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	Must(r.t, err)
	Must(r.t, os.WriteFile(dir+"/cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	Must(r.t, os.WriteFile(dir+"/key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	r.start("-cert", dir+"/cert", "-key", dir+"/key")
	return dir + "/cert"
}

func (r *receiver) stop() {
	r.child.Signal(syscall.SIGTERM)
	r.child.Wait()
}

// table is an [export] table that points at the receiver.
func (r *receiver) table(interval string) string {
	return fmt.Sprintf("[export]\nurl = 'http://%s'\ninterval = %q\n", r.http, interval)
}

// arrivals returns a counter's samples of one type so far.
func (r *receiver) arrivals(counter, kind string) (list []arrival) {
	r.t.Helper()
	text, err := os.ReadFile(r.out)
	Must(r.t, err)
	for line := range strings.Lines(string(text)) {
		var a arrival
		if Must(r.t, json.Unmarshal([]byte(line), &a)); a.Counter == counter && a.Type == kind {
			list = append(list, a)
		}
	}
	return list
}

func (r *receiver) sum(counter, kind string) (sum int64) {
	r.t.Helper()
	for _, a := range r.arrivals(counter, kind) {
		sum += a.Value
	}
	return sum
}

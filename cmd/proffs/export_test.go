package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/testdata/need"
)

// TestExport sends to the Collector's real receiver, as docs/export.md describes.
func TestExport(t *testing.T) {
	need.Root(t)
	program := buildReceiver(t)
	// These two count page faults exactly, which come in floods.
	t.Run("SurvivesResetAndDelete", func(t *testing.T) { exportSurvivesCommands(t, newReceiver(t, program)) })
	t.Run("OutrunsFolding", func(t *testing.T) { exportOutrunsFolding(t, newReceiver(t, program)) })
	for name, test := range map[string]func(*testing.T, *receiver){
		"AddsUpAcrossAnOutage": exportAddsUp,
		"AveragesAHeap":        exportAveragesAHeap,
		"MarksJavaFrames":      exportMarksJava,
		"MarksScriptFrames":    exportMarksScripts,
		"NamesBufferedCode":    exportNamesBufferedCode,
		"IdentifiesEveryFile":  exportIdentifiesFiles,
		"ReadsTheEnvironment":  exportReadsEnvironment,
		"TrustsAPrivateCA":     exportTrustsPrivateCA,
		"NamesTheWrongPort":    exportNamesWrongPort,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newReceiver(t, program))
		})
	}
}

// briefly burns some CPU time in a shell.
const briefly = "for ((i = 0; i < 50000; i++)); do :; done"

func mountExporting(t *testing.T, config string, env ...string) (*Mount, *profiledShell) {
	t.Helper()
	shell := startProfiledShell(t)
	return MountWith(t, Setup{PIDs: []int{shell.PID}, Options: "hz = 999", Config: config, Env: env}), shell
}

func exportCount(m *Mount, key string) int64 {
	m.t.Helper()
	n, err := strconv.ParseInt(m.Status("status")["export_"+key], 10, 64)
	Must(m.t, err)
	return n
}

func awaitExportError(m *Mount, saying string) {
	m.t.Helper()
	Eventually(m.t, "the export fails", func() bool { return m.Status("status")["export_state"] == "failing" })
	if got := m.Status("status")["export_error"]; !strings.Contains(got, saying) {
		m.t.Errorf("the error is %q, without %q", got, saying)
	}
}

// awaitAllSent stops the counters, and waits until status has counted all their samples as sent.
func awaitAllSent(m *Mount, counters ...string) {
	m.t.Helper()
	m.Ctl("stop")
	var samples int64
	for _, name := range counters {
		samples += m.Int("counters/" + name + "/samples")
	}
	Eventually(m.t, "all is sent", func() bool { return exportCount(m, "sent")+exportCount(m, "dropped") >= samples })
	if samples == 0 || exportCount(m, "sent") != samples || exportCount(m, "dropped") != 0 || exportCount(m, "queued") != 0 {
		m.t.Fatalf("of %d samples:\n%s", samples, m.Read("status"))
	}
}

func exportAddsUp(t *testing.T, r *receiver) {
	shares, container := BuildWorkload(t, "gcc", "native/shares.c", "-O2", "-g"), strings.Repeat("c0", 32)
	box, began := newCgroup(t).child("docker-"+container+".scope"), time.Now()
	r.start()
	m, shell := mountExporting(t, "history = '1s'\n"+r.table("1s")+"counters = ['default', 'faults', 'w']\nlabels.service.name = 'shop'")
	box.adopt(shell.PID)
	// An interval waits only so long for the C library's DWARF, and what comes later is in the files alone.
	m.Ctl("stop default")
	m.Ctl("new unlisted page-faults period=1 stack-bytes=8K pid=%d", shell.PID)
	shell.run("%s", shares)
	settledRows(t, m, "counters/unlisted/lines")
	m.Ctl("start default")
	m.Ctl("new faults page-faults period=1 stack-bytes=8K pid=%d", shell.PID)
	m.Ctl("new w wait pid=%d", shell.PID)
	shell.run("%s", shares)
	Eventually(t, "something is sent", func() bool { return exportCount(m, "sent") > 0 })
	r.stop()
	shell.run("%s", shares)
	awaitExportError(m, "cannot connect")
	r.start()
	shell.run("%s", shares)
	awaitAllSent(m, "default", "faults", "w")

	for counter, valueType := range map[string]string{"default": "cpu", "faults": "page-faults", "w": "off_cpu"} {
		for kind, column := range map[string]func(Row) int64{
			"samples": func(r Row) int64 { return r.Samples }, valueType: func(r Row) int64 { return r.Value },
		} {
			want, got := map[string]int64{}, map[string]int64{}
			for _, row := range m.Rows("counters/" + counter + "/methods").Rows {
				if row.Samples > 0 {
					want[row.Image+" "+row.Method] += column(row)
				}
			}
			for _, a := range r.arrivals(counter, kind) {
				got[path.Base(a.Frames[0].Image)+" "+a.Frames[0].Method] += a.Value
			}
			if diff := cmp.Diff(want, got); diff != "" || len(got) == 0 {
				t.Errorf("%s of %s, by method (-files +received):\n%s", kind, counter, diff)
			}
		}
		if got, want := r.sum(counter, valueType), m.Int("counters/"+counter+"/value"); got != want {
			t.Errorf("the value of %s arrived as %d, want %d", counter, got, want)
		}
	}

	host, err := os.Hostname()
	Must(t, err)
	var underMiddle int64
	for _, a := range r.arrivals("default", "samples") {
		if len(a.Frames) < 3 || a.Frames[0].Method != "light" || a.Frames[1].Method != "middle" {
			continue
		}
		underMiddle += a.Value
		leaf := a.Frames[0]
		got := []any{a.KnownSchema, a.Host, a.Arch, a.OS, a.Service, a.Title, a.Program, a.Path, a.Cgroup, a.Container, a.ThreadID, a.ThreadName,
			leaf.Type, len(leaf.BuildID), path.Base(leaf.File), a.Frames[2].Method}
		want := []any{true, host, runtime.GOARCH, "linux", "shop", "shares", "shares", shares, "0::" + box.path, container, a.PID, "shares",
			"native", 40, "shares.c", "main"}
		start := time.Unix(0, a.Start)
		if !slices.Equal(got, want) || a.PID == "" || start.Before(began) || a.Duration <= 0 || start.Add(time.Duration(a.Duration)).After(time.Now()) {
			t.Fatalf("got %+v, want %v since %v", a, want, began)
		}
	}
	if want := m.Int("under/middle/method/light/samples"); underMiddle != want || want == 0 {
		t.Errorf("%d samples arrived in light under middle, want %d", underMiddle, want)
	}
}

// Each counter sees the same page faults. One is left alone, and tells how many there were.
func exportSurvivesCommands(t *testing.T, r *receiver) {
	r.start()
	m, shell := mountExporting(t, r.table("1h"))
	counters := []string{"untouched", "cleared", "deleted", "replaced"}
	for _, name := range counters {
		m.Ctl("new %s page-faults period=1 stacks=off ring=8M pid=%d", name, shell.PID)
	}
	_, err := io.WriteString(shell.input, "for i in {1..100}; do /bin/true; done; echo forked\n")
	Must(t, err)
	for !strings.Contains(shell.Output(), "forked") {
		m.Ctl("reset cleared")
		time.Sleep(20 * time.Millisecond)
	}
	Eventually(t, "the shell sleeps", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", shell.PID))
		return err == nil && strings.Contains(string(stat), ") S ")
	})
	want := m.Int("counters/untouched/samples")
	m.Ctl("delete deleted")
	m.Ctl("new replaced cpu-clock pid=%d paused replace", shell.PID)
	shell.run(briefly)
	m.Ctl("stop default")
	last := m.Int("samples")
	m.Ctl("reset")
	m.Unmount()
	more := r.sum("untouched", "samples") - want // the faults of the last command
	for counter, want := range map[string]int64{"default": last, "cleared": want + more, "deleted": want, "replaced": want} {
		if got := r.sum(counter, "samples"); got != want || want == 0 || more < 0 {
			t.Errorf("%d samples of %s arrived, want %d", got, counter, want)
		}
	}
}

func exportOutrunsFolding(t *testing.T, r *receiver) {
	r.start()
	m, shell := mountExporting(t, "memory = '32M'\n"+r.table("1h")+"counters = 'faults'")
	m.Ctl("new faults page-faults period=1 stacks=off pid=%d", shell.PID)
	Eventually(t, "samples go before their time", func() bool {
		shell.run("for i in {1..100}; do /bin/true; done")
		return exportCount(m, "sent") > 0
	})
	shell.run("/bin/true")
	m.Ctl("stop")
	want := m.Int("counters/faults/samples")
	m.Unmount()
	if got := r.sum("faults", "samples"); got != want || !strings.Contains(m.Daemon.Output(), fmt.Sprintf("sent=%d dropped=0", want)) {
		t.Errorf("%d samples arrived, want %d", got, want)
	}
}

func exportMarksJava(t *testing.T, r *receiver) {
	r.start()
	java := jdk{"17", need.JDK(t, "17", "java"), JavaClasses(t)}
	jvm, _ := java.start(t, 0, "Split")
	m := MountWith(t, Setup{PIDs: []int{jvm.PID}, Options: "hz = 999", Config: r.table("1s")})
	awaitJavaSamples(t, m, jvm.PID, 500)
	awaitAllSent(m, "default")
	var got, want int64
	for _, a := range r.arrivals("default", "samples") {
		if leaf := a.Frames[0]; leaf.Type == "jvm" && strings.HasPrefix(leaf.Method, "Split.") {
			got += a.Value
		}
	}
	for _, row := range m.Rows("methods").Rows {
		if strings.HasPrefix(row.Method, "Split.") {
			want += row.Samples
		}
	}
	if got != want || want == 0 {
		t.Errorf("%d samples arrived in Split's methods, want %d", got, want)
	}
}

// Nothing but status is read before the samples have gone, so the names are those that the export has waited for.
func exportMarksScripts(t *testing.T, r *receiver) {
	node, python := need.Program(t, "node"), need.Tool(t, "python-3.13", "python3")
	r.start()
	m, shell := mountExporting(t, r.table("1s"))
	shell.run("%s --perf-basic-prof --no-logfile-per-isolate --logfile=/dev/null %s 1", node, WorkloadPath(t, "jit/cart.js"))
	shell.run("%s -X perf %s 1", python, WorkloadPath(t, "jit/cart.py"))
	dir := OpenDir(t)
	shell.run("erlc -o %s %s", dir, WorkloadPath(t, "jit/cart.erl"))
	shell.run("%s +JPperf true +S 1 -noshell -pa %s -s cart main </dev/null", need.Program(t, "erl"), dir)
	awaitAllSent(m, "default")
	for _, row := range m.Rows("processes").Rows {
		removeJITFiles(t, int(row.PID))
	}
	for method, kind := range map[string]string{"fib": "v8js", "Cart.total": "cpython", "cart:main/0": "beam"} {
		var got int64
		for _, a := range r.arrivals("default", "samples") {
			if slices.ContainsFunc(a.Frames, func(f arrivedFrame) bool { return f.Method == method && f.Type == kind }) {
				got += a.Value
			}
		}
		if want := m.Int("under/" + url.PathEscape(method) + "/samples"); got != want || want == 0 {
			t.Errorf("%d samples arrived under %s as %s, want %d", got, method, kind, want)
		}
	}
}

// These flush their jitdumps only as they exit, and the samples arrive before that.
func exportNamesBufferedCode(t *testing.T, r *receiver) {
	r.start()
	for method, command := range map[string][]string{
		"fib":        {need.Program(t, "node"), "--perf-prof", "--no-logfile-per-isolate", "--logfile=/dev/null", WorkloadPath(t, "jit/cart.js"), "600"},
		"Cart.total": {need.Tool(t, "python-3.13", "python3"), "-X", "perf_jit", WorkloadPath(t, "jit/cart.py"), "600"},
	} {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = OpenDir(t)
		child := StartChild(t, cmd)
		t.Cleanup(func() { removeJITFiles(t, child.PID) })
		m := MountWith(t, Setup{PIDs: []int{child.PID}, Options: "hz = 999", Config: r.table("1s")})
		tally := func() (named, unknown int64) {
			awaitAllSent(m, "default")
			for _, a := range r.arrivals("default", "samples") {
				switch {
				case a.PID != strconv.Itoa(child.PID):
				case slices.ContainsFunc(a.Frames, func(f arrivedFrame) bool {
					return f.Method == "[unknown]" && f.Type != "kernel" && !path.IsAbs(f.Image) && f.Image != "[vdso]"
				}):
					unknown += a.Value
				case slices.ContainsFunc(a.Frames, func(f arrivedFrame) bool { return f.Method == method }):
					named += a.Value
				}
			}
			return named, unknown
		}
		// A daemon that is short of CPU cannot keep all the samples that come while it first reads a runtime.
		Eventually(t, "the runtime has been read", func() bool { return strings.Contains(m.Read("methods"), " "+method+"\n") })
		namedEarly, unknownEarly := tally()
		before := exportCount(m, "sent")
		m.Ctl("start")
		Eventually(t, "enough is sent", func() bool { return exportCount(m, "sent") >= before+1500 })
		named, unknown := tally()
		named, unknown = named-namedEarly, unknown-unknownEarly
		sent := exportCount(m, "sent") - before
		if child.Signal(syscall.SIGKILL); named < 100 || unknown > sent/100 {
			t.Errorf("%s: of %d samples, %d arrived under %s, and %d with nameless code\n%s", command[0], sent, named, method, unknown, m.Read("head/10/methods"))
		}
	}
}

func exportIdentifiesFiles(t *testing.T, r *receiver) {
	program := BuildWorkload(t, "gcc", "native/shares.c", "-O2", "-Wl,--build-id=none")
	file, err := os.ReadFile(program)
	Must(t, err)
	digest := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Concat(file[:4096], file[len(file)-4096:]), uint64(len(file))))
	r.start()
	m, shell := mountExporting(t, r.table("1s"))
	shell.run("%s", program)
	shell.run("dd if=/dev/zero of=/dev/null bs=1M count=4000")
	awaitAllSent(m, "default")
	ids := map[string]string{}
	for _, a := range r.arrivals("default", "samples") {
		for _, f := range a.Frames {
			ids[path.Base(f.Image)] = f.BuildID + "/" + f.Hash
		}
	}
	kernel, err := exec.Command(need.Program(t, "perf"), "buildid-list", "--kernel").Output()
	Must(t, err)
	if ids["shares"] != fmt.Sprintf("/%x", digest[:16]) || ids["[kernel]"] != strings.TrimSpace(string(kernel))+"/" || len(ids["libc.so.6"]) != 41 {
		t.Errorf("got %v, want %x for shares and %s for the kernel", ids, digest[:16], kernel)
	}
}

func exportReadsEnvironment(t *testing.T, r *receiver) {
	authority := r.startSecure()
	m, shell := mountExporting(t, "[export]\ninterval = '1s'", "OTEL_EXPORTER_OTLP_ENDPOINT=https://"+r.http, "OTEL_EXPORTER_OTLP_CERTIFICATE="+authority,
		"OTEL_EXPORTER_OTLP_COMPRESSION=none", "OTEL_SERVICE_NAME=shop", "OTEL_RESOURCE_ATTRIBUTES=service.name=other, host.name=web%201")
	shell.run(briefly)
	awaitAllSent(m, "default")
	if a := r.arrivals("default", "samples")[0]; a.Service != "shop" || a.Host != "web 1" {
		t.Errorf("got %+v", a)
	}
}

func exportTrustsPrivateCA(t *testing.T, r *receiver) {
	authority, config := r.startSecure(), strings.Replace(r.table("1s"), "http:", "https:", 1)
	m, shell := mountExporting(t, config)
	shell.run(briefly)
	awaitExportError(m, "SSL_CERT_FILE")
	m, shell = mountExporting(t, config, "SSL_CERT_FILE="+authority)
	shell.run(briefly)
	awaitAllSent(m, "default")
	if got, want := r.sum("default", "samples"), m.Int("samples"); got != want {
		t.Errorf("%d samples arrived, want %d", got, want)
	}
}

func exportNamesWrongPort(t *testing.T, r *receiver) {
	r.start()
	m, shell := mountExporting(t, strings.Replace(r.table("1s"), r.http, r.grpc, 1))
	shell.run(briefly)
	awaitExportError(m, "not gRPC")
}

func TestExportKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("X-Key"); key == secret {
			http.Error(w, fmt.Sprint(r.URL, r.Header), http.StatusUnauthorized)
		}
	}))
	defer echo.Close()
	address := strings.Replace(echo.URL, "//", "//me:"+secret+"@", 1) + "?key=" + secret
	m, shell := mountExporting(t, fmt.Sprintf("[export]\nurl = %q\ninterval = '1s'\nheaders.X-Key = %q", address, secret))
	shell.run(briefly)
	awaitExportError(m, "401")
	m.Ctl("stop")
	Eventually(t, "all is dropped", func() bool { return exportCount(m, "dropped") == m.Int("samples") })
	m.Ctl("save s")
	if found := shellAs(t, m, 0, nil, `grep -rac --exclude-dir=method "$1" . | grep -v ':0$'; grep -c export_url status`, secret); found != "1\n" {
		t.Errorf("grep says:\n%s", found)
	}
	if seen := shellAs(t, m, uidCarol, nil, "cat status"); strings.Contains(seen, "export") || !strings.Contains(seen, "uptime") {
		t.Errorf("another user sees:\n%s", seen)
	}
	m.Unmount()
	if log := m.Daemon.Output(); strings.Contains(log, secret) || strings.Count(log, "export has a problem") != 1 {
		t.Error("the log has the secret, or not one warning")
	}
}

func TestHungReceiverHoldsNothingUp(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 1)
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // so that the server notices when the daemon goes
		select {
		case asked <- struct{}{}:
		default:
		}
		<-r.Context().Done()
	}))
	t.Cleanup(hung.Close)
	m, shell := mountExporting(t, fmt.Sprintf("[export]\nurl = %q\ninterval = '1s'", hung.URL))
	shell.run(briefly)
	Eventually(t, "the receiver is asked", func() bool { return len(asked) > 0 })
	before := m.Int("samples")
	shell.run(briefly)
	m.Ctl("stop")
	after := m.Int("samples")
	Eventually(t, "all is queued", func() bool { return exportCount(m, "queued") == after })
	m.Unmount()
	if after <= before || !strings.Contains(m.Daemon.Output(), fmt.Sprintf("sent=0 dropped=%d", after)) {
		t.Errorf("from %d samples to %d, which the log does not count as dropped", before, after)
	}
}

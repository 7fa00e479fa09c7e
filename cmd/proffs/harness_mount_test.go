package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// Setup is how a test's daemon starts.
type Setup struct {
	PIDs    []int    // the default counter covers these and their descendants; none is for InOwnNamespace only
	Options string   // more TOML lines for the default counter, as in "hz = 999"
	Config  string   // TOML lines for the top of the file, as in `inline = false`
	Flags   []string // of `proffs mount`
	Env     []string // more variables for the daemon
}

// Mount is a daemon and its directory. Paths given to its methods start at that directory.
type Mount struct {
	Dir, SessionDir string
	Daemon          *Child
	t               testing.TB
	setup           Setup
	config          string
}

// MountOn mounts with a default counter at 999 Hz that covers these processes and their descendants.
func MountOn(t testing.TB, pids ...int) *Mount {
	t.Helper()
	return MountWith(t, Setup{PIDs: pids, Options: "hz = 999"})
}

// MountWith mounts until the test ends, and shows the daemon's log if the test fails.
func MountWith(t testing.TB, setup Setup) *Mount {
	t.Helper()
	need.Root(t)
	dir := OpenDir(t)
	m := &Mount{Dir: dir + "/prof", SessionDir: dir + "/sessions", config: dir + "/proffs.toml", t: t, setup: setup}
	config := setup.Config + "\n[[counter]]\nname = 'default'\nevent = 'cpu-clock'\n" + setup.Options + "\n"
	if len(setup.PIDs) > 0 {
		config += "pid = " + strings.ReplaceAll(fmt.Sprint(setup.PIDs), " ", ", ") + "\n"
	} else if os.Getenv(namespaceVariable) == "" {
		t.Fatal("a test may profile the whole machine only InOwnNamespace; give pids")
	}
	Must(t, os.WriteFile(m.config, []byte(config), 0o644))
	m.start()
	return m
}

func (m *Mount) start() {
	m.t.Helper()
	cmd := Proffs(m.t, append([]string{"mount", "-f", "--config", m.config, "--session-dir", m.SessionDir, m.Dir}, m.setup.Flags...)...)
	cmd.Env = append(cmd.Env, m.setup.Env...)
	daemon := StartChild(m.t, cmd)
	m.Daemon = daemon
	m.t.Cleanup(func() {
		defer func() {
			daemon.Kill()
			_ = syscall.Unmount(m.Dir, syscall.MNT_DETACH) // only a killed daemon leaves a mount
			if m.t.Failed() {
				m.t.Logf("the daemon's log:\n%s", daemon.Output())
			}
		}()
		if !daemon.Exited() {
			_ = m.Try("ctl", "reset") // spares saving a session that nobody reads
			_ = daemon.cmd.Process.Signal(syscall.SIGTERM)
			daemon.Wait()
		}
	})
	daemon.AwaitOutput("msg=mounted")
}

// Unmount ends the daemon cleanly, and waits until it has saved `previous` and exited.
func (m *Mount) Unmount() {
	m.t.Helper()
	m.Daemon.Signal(syscall.SIGTERM)
	m.Daemon.Wait()
}

// Remount starts a new daemon with the same directory, sessions and setup, after ending the old one if it still runs.
func (m *Mount) Remount() {
	m.t.Helper()
	if !m.Daemon.Exited() {
		m.Unmount()
	}
	m.start()
}

// Path is the absolute path of a file of the mount.
func (m *Mount) Path(path string) string { return filepath.Join(m.Dir, path) }

// Try writes a line to a ctl file. An error wraps the errno and quotes the file `error`.
func (m *Mount) Try(ctl, line string) error {
	err := os.WriteFile(m.Path(ctl), []byte(line+"\n"), 0)
	if err != nil {
		reason, _ := os.ReadFile(m.Path("error")) // the errno stands without it
		return fmt.Errorf("%w\n%s", err, reason)
	}
	return nil
}

// Ctl writes a command, formatted as by Printf, to the top ctl. It must succeed.
func (m *Mount) Ctl(format string, args ...any) {
	m.t.Helper()
	Must(m.t, m.Try("ctl", fmt.Sprintf(format, args...)))
}

// Read returns a file's content.
func (m *Mount) Read(path string) string {
	m.t.Helper()
	content, err := os.ReadFile(m.Path(path))
	Must(m.t, err)
	return string(content)
}

// Int reads a file of one integer: samples, value or count.
func (m *Mount) Int(path string) int64 {
	m.t.Helper()
	n, err := strconv.ParseInt(strings.TrimSpace(m.Read(path)), 10, 64)
	Must(m.t, err)
	return n
}

// Status reads a file of `key value` lines. The values of a repeated key are joined by newlines.
func (m *Mount) Status(path string) map[string]string {
	m.t.Helper()
	status := map[string]string{}
	for line := range strings.Lines(m.Read(path)) {
		key, value, _ := strings.Cut(line, " ")
		status[key] = strings.TrimSpace(status[key] + "\n" + strings.TrimSpace(value))
	}
	return status
}

// Rows reads a table, such as "process/12/methods", through its JSON twin.
func (m *Mount) Rows(path string) Table {
	m.t.Helper()
	return ParseTable(m.t, m.Read(path+".json"))
}

// Table is the JSON twin of a table.
type Table struct {
	Notes []string
	Rows  []Row
	t     testing.TB
}

// Top is the first row. An empty table fails the test, where an index would panic and end all tests.
func (table Table) Top() Row {
	table.t.Helper()
	if len(table.Rows) == 0 {
		table.t.Fatalf("the table has no rows:\n%s", table)
	}
	return table.Rows[0]
}

// Row has the columns of all the tables of a view, and of jit/PID/code and loads. Those that its table lacks are zero.
type Row struct {
	Samples, Total, Value, Size                     int64
	Pct                                             float64
	TotalPct                                        float64 `json:"total_pct"`
	DeltaPct                                        float64 `json:"delta_pct"`
	PID, TID                                        RowID
	Name, Image, Method, Tier, Cgroup, Action, Path string
	Line                                            string `json:"file:line"`
}

// RowID is a pid or a tid, or -1 in the row [other].
type RowID int

func (id *RowID) UnmarshalJSON(text []byte) error {
	if strings.HasPrefix(string(text), `"[`) {
		*id = -1
		return nil
	}
	return json.Unmarshal(text, (*int)(id))
}

// Label is the row's last column: its method, name, cgroup, tier or image.
func (r Row) Label() string {
	for _, label := range []string{r.Method, r.Name, r.Cgroup, r.Tier} {
		if label != "" {
			return label
		}
	}
	return r.Image
}

// ParseTable decodes a JSON twin.
func ParseTable(t testing.TB, text string) Table {
	t.Helper()
	table := Table{t: t}
	if err := json.Unmarshal([]byte(text), &table); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return table
}

// String shows the notes and the first rows, for a failure's message.
func (table Table) String() string {
	var b strings.Builder
	for _, note := range table.Notes {
		fmt.Fprintln(&b, "#", note)
	}
	for _, r := range table.Rows[:min(len(table.Rows), 25)] {
		fmt.Fprintf(&b, "%7d %6.2f %6.2f %s %s\n", r.Samples, r.Pct, r.TotalPct, r.Image, r.Label())
	}
	return b.String()
}

// Share adds up the pct of the rows with that Label. It is 0 if there are none.
func Share(table Table, label string) float64 {
	return table.sum(label, func(r Row) float64 { return r.Pct })
}

// TotalShare is Share for the column total_pct.
func TotalShare(table Table, label string) float64 {
	return table.sum(label, func(r Row) float64 { return r.TotalPct })
}

func (table Table) sum(label string, column func(Row) float64) (sum float64) {
	for _, r := range table.Rows {
		if r.Label() == label {
			sum += column(r)
		}
	}
	return sum
}

// Session is a saved session, read through `proffs cat`.
type Session struct {
	Dir, Name string
	Output    string // of the command that RunSaved profiled
	t         testing.TB
}

// RunSaved profiles a command, which must succeed, with `proffs run ARGS`; the args are flags, "--" and the command.
func RunSaved(t testing.TB, uid int, args ...string) Session {
	t.Helper()
	need.Root(t)
	s := Session{Dir: filepath.Join(OpenDir(t), "sessions"), Name: "run", t: t}
	flags := []string{"run", "--report", "samples", "--session-dir", s.Dir, "--save", s.Name}
	run := StartChild(t, AsUser(uid, Proffs(t, append(flags, args...)...)))
	run.Wait()
	s.Output = run.Output()
	return s
}

// Read returns a file of the session, such as "stacks" or "counters/default/status".
func (s Session) Read(path string) string {
	s.t.Helper()
	cat := StartChild(s.t, Proffs(s.t, "cat", "--session-dir", s.Dir, s.Name+"/"+path))
	cat.Wait()
	return cat.Output()
}

// Rows reads a table of the session.
func (s Session) Rows(path string) Table {
	s.t.Helper()
	return ParseTable(s.t, s.Read(path+".json"))
}

// RunRows is RunSaved for one table, straight from the run: methods, unless the args have a --report.
func RunRows(t testing.TB, uid int, args ...string) Table {
	t.Helper()
	need.Root(t)
	file := filepath.Join(OpenDir(t), "report.json")
	StartChild(t, AsUser(uid, Proffs(t, append([]string{"run", "-o", file}, args...)...))).Wait()
	text, err := os.ReadFile(file)
	Must(t, err)
	return ParseTable(t, string(text))
}

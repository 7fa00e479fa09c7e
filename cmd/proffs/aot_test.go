package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/testdata/leyden"
	"github.com/proffs/proffs/testdata/need"
)

// aotTable has the columns of the tables under aot/NAME that these tests read.
type aotTable struct {
	Notes []string
	Rows  []struct {
		Kind, State, Reach, Method string
		Objects, Bytes, Samples    uint64
		BaseObjects                uint64 `json:"base_objects"`
		BaseBytes                  uint64 `json:"base_bytes"`
		Pct                        float64
	}
}

func parseAOT(t *testing.T, text string) (table aotTable) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &table); err != nil {
		t.Fatalf("%v in:\n%.2000s", err, text)
	}
	return table
}

func TestAOT(t *testing.T) {
	t.Parallel()
	need.Root(t)
	leyden.Require(t)
	dir := OpenDir(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	Must(t, leyden.Build(dir))
	Must(t, leyden.Train(dir, leyden.Log("trace", "t.map"), "shop.Shop"))
	Must(t, leyden.Assemble(dir, leyden.Log("trace", "a.map"), "-Xlog:aot+map=trace:file=rotated.map"))
	counted := map[string]map[string]leyden.Total{"t": leyden.Count(t, in("t.map")), "a": leyden.Count(t, in("a.map"))}

	// The JVM starts once its shell is being profiled. It fails unless it can use the cache.
	production := exec.Command("sh", "-c", `read go; exec "$0" -XX:AOTMode=on -XX:AOTCache=app.aot -cp app.jar shop.Shop 700`, leyden.Tool("java"))
	production.Dir = dir
	begin, err := production.StdinPipe()
	Must(t, err)
	java := StartChild(t, production)
	m := MountWith(t, Setup{PIDs: []int{java.PID}, Options: "hz = 999", Config: fmt.Sprintf("group = '%d'", aotOperator)})
	Must(t, begin.Close())
	java.Wait()
	m.Ctl("stop")
	for _, name := range []string{"t", "a", "rotated"} {
		m.Ctl("aot %s %s", name, in(name+".map"))
	}
	cat := func(t *testing.T, args ...string) string {
		t.Helper()
		cmd := Proffs(t, append([]string{"cat", "--session-dir", m.SessionDir}, args...)...)
		cmd.Dir = dir
		child := StartChild(t, cmd)
		child.Wait()
		return child.Output()
	}

	t.Run("each kind equals an independent count", func(t *testing.T) {
		for name, want := range map[string]map[string]leyden.Total{"t": counted["t"], "a": counted["a"], "rotated": counted["a"]} {
			got := map[string]leyden.Total{}
			for _, r := range parseAOT(t, m.Read("aot/"+name+"/kinds.json")).Rows {
				got[r.Kind] = leyden.Total{Objects: r.Objects, Bytes: r.Bytes}
			}
			if diff := cmp.Diff(want, got); diff != "" || len(got) < 15 {
				t.Errorf("%s has %d kinds (-awk +got):\n%s", name, len(got), diff)
			}
		}
		rows := parseAOT(t, m.Read("aot/t/vs/a/kinds.json")).Rows
		for _, r := range rows {
			if this, base := counted["t"][r.Kind], counted["a"][r.Kind]; this.Objects != r.Objects || this.Bytes != r.Bytes ||
				base.Objects != r.BaseObjects || base.Bytes != r.BaseBytes {
				t.Errorf("%+v, but awk counts %v against %v", r, this, base)
			}
		}
		if len(rows) != len(counted["a"]) {
			t.Errorf("%d kinds are compared, of %d", len(rows), len(counted["a"]))
		}
	})

	t.Run("counters are totalled by reach", func(t *testing.T) {
		table, reach := parseAOT(t, m.Read("aot/t/counters.json")), map[string]uint64{}
		for _, r := range table.Rows {
			reach[r.Reach]++
			if r.Method == "long shop.Shop.price(long, int)" && r.Reach != "training" || r.Method == "void shop.Shop.<clinit>()" && r.Reach != "method" {
				t.Errorf("%+v", r)
			}
		}
		note := regexp.MustCompile(fmt.Sprintf(`%d \(.*training data, %d \(`, reach["training"], reach["method"]))
		if reach["training"] == 0 || reach["training"]+reach["method"] != counted["t"]["MethodCounters"].Objects || !note.MatchString(table.Notes[0]) {
			t.Errorf("%v with the notes %q; awk counts %v", reach, table.Notes, counted["t"]["MethodCounters"])
		}
	})

	t.Run("three hot methods get their true states", func(t *testing.T) {
		m.Ctl("save prod")
		for where, text := range map[string]string{
			"the top":       m.Read("aot/a/coverage.json"),
			"a live view":   m.Read(fmt.Sprintf("process/%d/aot/a/coverage.json", java.PID)),
			"a saved view":  m.Read("sessions/prod/process/java/aot/a/coverage.json"),
			"without mount": cat(t, "--aot", "a=a.map", "prod/aot/a/coverage.json"),
		} {
			table := parseAOT(t, text)
			want := map[string]string{"shop.Shop.price": "trained", "shop.Shop.refund": "cached", "shop.Production.audit": "absent"}
			shares := map[string]float64{}
			for _, r := range table.Rows {
				shares[r.State] += float64(r.Samples)
				if state, hot := want[r.Method]; hot && r.State == state && r.Pct > 15 && r.Samples == uint64(m.Int("method/"+r.Method+"/samples")) {
					delete(want, r.Method)
				}
			}
			if len(want) > 0 {
				t.Errorf("%s lacks %v:\n%.2000s", where, want, text)
			}
			for state, samples := range shares {
				said := regexp.MustCompile(state + fmt.Sprintf(` ([0-9.]+)%% \(%.0f samples\)`, samples)).FindStringSubmatch(strings.Join(table.Notes, "\n"))
				if said == nil {
					t.Fatalf("%s: no note gives %s its %.0f samples: %q", where, state, samples, table.Notes)
				}
				if pct, err := strconv.ParseFloat(said[1], 64); err != nil || math.Abs(pct-100*samples/float64(m.Int("samples"))) > 1 {
					t.Errorf("%s: %s, of %d samples", where, said[0], m.Int("samples"))
				}
			}
		}
	})

	t.Run("cat needs no mount", func(t *testing.T) {
		want := m.Read("aot/t/vs/a/kinds") + m.Read("aot/t/vs/a/methods")
		if got := cat(t, "--aot", "t=t.map", "--aot=a=rotated.map", "aot/t/vs/a/kinds", "aot/t/vs/a/methods"); got != want {
			t.Errorf("got\n%.1000s\nwant\n%.1000s", got, want)
		}
	})

	t.Run("the wrong file", func(t *testing.T) {
		Must(t, os.WriteFile(in("empty.map"), nil, 0o644))
		StartChild(t, exec.Command("sh", "-c", `head -c 5000000 "$0" > "$1"`, in("a.map"), in("cut.map"))).Wait()
		for file, want := range map[string]string{"app.aot": "binary AOT cache", "empty.map": "is empty", "cut.map": "cut short", "src/Shop.java": "not an AOT map"} {
			err := m.Try("ctl", "aot wrong "+in(file))
			child := StartChild(t, Proffs(t, "cat", "--aot", "wrong="+in(file), "aot/wrong/kinds"))
			if !errors.Is(err, syscall.EINVAL) || child.Ended().ExitStatus() != 1 {
				t.Fatalf("%s: %v; cat ends with %d", file, err, child.Ended().ExitStatus())
			}
			for _, message := range []string{err.Error(), child.Output()} {
				if !strings.Contains(message, want) || !strings.Contains(message, "-Xlog:aot+map=trace") {
					t.Errorf("%s: %s\nwant %q, and how to make a map", file, message, want)
				}
			}
		}
	})

	t.Run("each part is opened with the writer's rights", func(t *testing.T) {
		open := func() (string, bool) {
			shell := exec.Command("sh", "-c", `echo "aot own $0" > "$1/ctl" || { cat "$1/error"; false; }`, in("rotated.map"), m.Dir)
			output, err := AsUser(aotOperator, shell).CombinedOutput()
			return string(output), err == nil
		}
		for _, part := range []string{in("rotated.map"), in("rotated.map.1")} {
			Must(t, os.Chmod(part, 0o600))
			if output, ok := open(); ok || !strings.Contains(output, "you may not read "+part) {
				t.Errorf("with %s private: %s", part, output)
			}
			Must(t, os.Chmod(part, 0o644))
		}
		if output, ok := open(); !ok {
			t.Error(output)
		}
		if output, err := AsUser(aotOperator+1, exec.Command("cat", m.Path("aot/own/kinds"))).CombinedOutput(); err == nil {
			t.Errorf("another user reads %.200s", output)
		}
	})

	t.Run("ctl rebuilds the maps", func(t *testing.T) {
		m.Ctl("delete aot/t")
		state, want := m.Read("ctl"), m.Read("aot/a/classes")
		fresh := MountOn(t, StartChild(t, exec.Command("sleep", "600")).PID)
		for line := range strings.Lines(state) {
			if strings.HasPrefix(line, "aot ") { // the counter's process is gone
				fresh.Ctl("%s", line)
			}
		}
		if _, err := os.Stat(fresh.Path("aot/t")); !errors.Is(err, os.ErrNotExist) || fresh.Read("aot/a/classes") != want {
			t.Errorf("aot/t: %v, after:\n%s", err, state)
		}
	})
}

// aotOperator is in the mount's group, and so controls it without being root.
const aotOperator = 54320

// The map comes through a pipe, which is held open until the progress has been seen.
func TestAOTProgressOnATerminal(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../jit/aot/testdata/named.map")
	Must(t, err)
	start, end, _ := strings.Cut(string(text), "[End")
	for _, onTerminal := range []bool{true, false} {
		fifo := filepath.Join(OpenDir(t), "fifo")
		Must(t, syscall.Mkfifo(fifo, 0o600))
		cmd := Proffs(t, "cat", "--aot", "slow="+fifo, "aot/slow/kinds")
		if onTerminal {
			cmd.Path = need.Program(t, "script")
			cmd.Args = []string{"script", "-qefc", strings.Join(cmd.Args, " "), "/dev/null"}
		}
		child := StartChild(t, cmd)
		pipe, err := os.OpenFile(fifo, os.O_WRONLY, 0)
		Must(t, err)
		_, err = pipe.WriteString(start)
		Must(t, err)
		began := time.Now()
		Eventually(t, "progress is due", func() bool {
			_, err := pipe.WriteString("\n")
			Must(t, err)
			return strings.Contains(child.Output(), "reading aot/slow") || !onTerminal && time.Since(began) > 2*progressInterval
		})
		_, err = pipe.WriteString("[End" + end)
		Must(t, errors.Join(err, pipe.Close()))
		child.Wait()
		progress, table, _ := strings.Cut(child.Output(), "# objects")
		if !strings.Contains(table, "MethodCounters") || onTerminal != strings.HasSuffix(progress, eraseLine) || !onTerminal && progress != "" {
			t.Errorf("on a terminal: %v; the output is %q", onTerminal, child.Output())
		}
	}
}

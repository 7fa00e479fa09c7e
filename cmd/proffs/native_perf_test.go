package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// sampled is what one profiler reports of a run.
type sampled struct {
	byMethod      map[string]float64 // samples, by comparableName
	all, fromMain float64
}

var (
	decoration = regexp.MustCompile(`<.*>|@.*|\.(isra|part|constprop|cold|lto_priv).*|^_*(GI_)?_*(libc_)?`)
	perfFrame  = regexp.MustCompile(`^\s*[0-9a-f]+ (.*) \((.*)\)$`)
)

// comparableName removes what the two profilers spell differently: template arguments, clones and libc's aliases.
func comparableName(image, method string) string {
	if method = decoration.ReplaceAllString(method, ""); method == "cfree" {
		method = "free"
	}
	return strings.Replace(filepath.Base(image), "[kernel.kallsyms]", "[kernel]", 1) + " " + method
}

func parsePerfScript(script string) sampled {
	s := sampled{byMethod: map[string]float64{}}
	for sample := range strings.SplitSeq(strings.TrimSpace(script), "\n\n") {
		innermost, _, _ := strings.Cut(strings.TrimSpace(sample), "\n")
		if frame := perfFrame.FindStringSubmatch(innermost); frame != nil {
			s.byMethod[comparableName(frame[2], frame[1])]++
		}
		s.all++
		// A stripped program's main has no name, but its caller does.
		if strings.Contains(sample, " __libc_start_call_main ") {
			s.fromMain++
		}
	}
	return s
}

func (s sampled) topTen() []string {
	names := slices.SortedFunc(maps.Keys(s.byMethod), func(a, b string) int { return cmp.Compare(s.byMethod[b], s.byMethod[a]) })
	return names[:min(len(names), 10)]
}

// Both profilers sample the same run, each with a timer of its own, so they differ by sampling error alone.
// It runs alone, since a daemon that is kept from its CPU loses records.
func TestRealProgramsAgreeWithPerf(t *testing.T) {
	perf := need.Program(t, "perf")
	for label, argv := range map[string][]string{
		"g++": {"g++", "-O2", "-DCOPIES=2", "-c", "-o", os.DevNull, WorkloadPath(t, "native/compile.cc")},
		"sqlite3": {need.Program(t, "sqlite3"), ":memory:", `create table t as with recursive n(i) as (select 1 union all
			select i+1 from n where i < 700000) select i, hex(i*7919%100003) h from n; create index x on t(h);
			select count(*) from t a join t b on a.h = b.h`},
		"xz": {need.Program(t, "xz"), "-T1", "-2", "--stdout", ProffsPath()},
	} {
		t.Run(label, func(t *testing.T) {
			data := OpenDir(t) + "/perf.data"
			record := []string{perf, "record", "-q", "-N", "-m", "32M", "-e", "cpu-clock", "-F", "991", "--call-graph", "dwarf,32768", "-o", data, "--"}
			shell := hold(t, slices.Concat(record, []string{"sh", "-c", `echo $$ ready; read go; exec "$@" >/dev/null`, "sh"}, argv)...)
			var pid int
			_, err := fmt.Sscan(shell.Output(), &pid)
			Must(t, err)
			m := MountWith(t, Setup{PIDs: []int{pid}, Options: "hz = 999", Config: "inline = false"})
			shell.finish()

			script := exec.Command(perf, "script", "-i", data, "--no-inline", "--max-stack", "1024", "-F", "ip,sym,dso")
			script.Env = testEnvironment()
			text, err := script.Output()
			Must(t, err)
			theirs := parsePerfScript(string(text))
			methods := settledRows(t, m, "methods") // with the names from libc's debug file
			ours := sampled{map[string]float64{}, float64(m.Int("samples")), float64(m.Int("under/__libc_start_call_main/samples"))}
			for _, row := range methods.Rows {
				ours.byMethod[comparableName(row.Image, row.Method)] += float64(row.Samples)
			}
			compareWithPerf(t, ours, theirs)
		})
	}
}

func compareWithPerf(t *testing.T, ours, theirs sampled) {
	// slack is 4.5 standard errors of the difference of two shares: chance passes it once in 150,000.
	slack := func(a, b float64) float64 {
		pooled := (a + b) / (ours.all + theirs.all)
		return 100 * 4.5 * math.Sqrt(pooled*(1-pooled)*(1/ours.all+1/theirs.all))
	}
	common, worst := 0, 0.0
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(ours.topTen(), theirs.topTen()...)))) {
		a, b := ours.byMethod[name], theirs.byMethod[name]
		difference := math.Abs(100*a/ours.all - 100*b/theirs.all)
		if worst = max(worst, difference); difference > slack(a, b) {
			t.Errorf("%s has %.2f%% here and %.2f%% in perf", name, 100*a/ours.all, 100*b/theirs.all)
		}
		if slices.Contains(ours.topTen(), name) && slices.Contains(theirs.topTen(), name) {
			common++
		}
	}
	reach, perfReach := 100*ours.fromMain/ours.all, 100*theirs.fromMain/theirs.all
	t.Logf("%.0f and %.0f samples; %d of the top ten in common, their shares within %.2f points; %.1f%% of stacks reach main, and %.1f%% of perf's",
		ours.all, theirs.all, common, worst, reach, perfReach)
	if reach < perfReach-slack(ours.fromMain, theirs.fromMain) || perfReach < 50 {
		t.Errorf("%.1f%% of stacks reach main, and %.1f%% of perf's", reach, perfReach)
	}
}

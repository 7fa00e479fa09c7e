package event

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/proffs/proffs/collector/refusal"
)

// files maps paths to their text.
type files map[string]string

var (
	virtualMachine = files{"software/type": "1", "tracepoint/type": "2", "uprobe/type": "8",
		"msr/type": "9", "msr/format/event": "config:0-63", "msr/events/tsc": "event=0x00"}

	// server has AMD's split event field and Intel's extra registers.
	server = files{
		"cpu/type":                      "4",
		"cpu/format/event":              "config:0-7,32-35",
		"cpu/format/umask":              "config:8-15",
		"cpu/format/inv":                "config:23",
		"cpu/format/cmask":              "config:24-31",
		"cpu/format/ldlat":              "config1:0-15",
		"cpu/format/scattered":          "config2:1,6-10,44",
		"cpu/format/future":             "config3:0-7",
		"cpu/events/mem-loads":          "event=0xcd,umask=0x1,ldlat=3",
		"cpu/events/slots":              "event=0x00,umask=0x4,period=100003",
		"cpu/events/by-mask":            "event=0x10,umask=?",
		"power/type":                    "11",
		"power/cpumask":                 "0,32",
		"power/format/event":            "config:0-7",
		"power/events/energy-pkg":       "event=0x02",
		"power/events/energy-pkg.unit":  "Joules",
		"power/events/energy-pkg.scale": "2.3e-10",
	}

	hybrid = files{
		"cpu_core/type": "4", "cpu_core/cpus": "0-3", "cpu_core/format/event": "config:0-7",
		"cpu_atom/type": "10", "cpu_atom/cpus": "4,6-7", "cpu_atom/format/event": "config:0-7",
		"cpu_offline/type": "12", "cpu_offline/cpus": "",
	}

	arm = files{"armv8_pmuv3_0/type": "8", "armv8_pmuv3_0/cpus": "0-3", "armv8_pmuv3_0/format/event": "config:0-15"}
)

// fixture returns a machine with these PMUs, and the directory that stands in for its tracefs.
func fixture(t testing.TB, pmus files) (*Machine, string) {
	root := fstest.MapFS{"devices/system/cpu/online": {Data: []byte("0,2-3\n")}}
	for name, text := range pmus {
		root[pmuDir+"/"+name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	tracefs := t.TempDir()
	writeFiles(t, tracefs, files{
		"README": "", "uprobe_events": "", "kprobe_events": "",
		"available_events":             "timer:timer_start\nsched:sched_switch\nproffs_1_00000001:probe\nnet:Mixed_Case\n",
		"events/sched/sched_switch/id": "316\n",
		"events/timer/timer_start/id":  "400\n",
		"events/net/Mixed_Case/id":     "500\n",
	})
	return &Machine{
		sysfs:       sysfs{root},
		procfs:      fstest.MapFS{"kallsyms": {Data: []byte("0 T vfs_read\n0 t ext4_sync\t[ext4]\n0 D jiffies\n")}},
		openTracefs: func() (*os.Root, error) { return os.OpenRoot(tracefs) },
		canCount:    func(e Encoding) bool { return e.Config&0xffffffff < 2 },
		newToken:    func() uint32 { return 0xabc },
	}, tracefs
}

func writeFiles(t testing.TB, dir string, tree files) {
	t.Helper()
	for name, text := range tree {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, cause refusal.Cause, text string) {
	t.Helper()
	if err == nil || refusal.CauseOf(err) != cause || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (cause %d), want cause %d and %q", err, refusal.CauseOf(err), cause, text)
	}
}

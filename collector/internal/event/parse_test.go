package event

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

func one(typ uint32, config uint64) []Encoding { return []Encoding{{Type: typ, Config: config}} }

var (
	bigCores, smallCores = []int{0, 1, 2, 3}, []int{4, 6, 7}

	encodings = []struct {
		pmus       files
		spec, name string
		kind       Kind
		unit       string
		want       []Encoding
	}{
		{virtualMachine, " CPU-Clock\r\n", "cpu-clock", Clock, "nanoseconds", one(1, 0)},
		{virtualMachine, "task-clock", "task-clock", Clock, "nanoseconds", one(1, 1)},
		{virtualMachine, "faults", "page-faults", Software, "events", one(1, 2)},
		{virtualMachine, "cs", "context-switches", Software, "events", one(1, 3)},
		{virtualMachine, "wait", "wait", Wait, "nanoseconds", one(1, 3)},
		{virtualMachine, "MSR/TSC/", "msr/tsc/", Hardware, "events", one(9, 0)},
		{virtualMachine, "SCHED:Sched_Switch", "sched:sched_switch", Tracepoint, "events", one(2, 316)},
		{virtualMachine, "timer:timer_start", "timer:timer_start", Tracepoint, "events", one(2, 400)},
		{virtualMachine, "net:mixed_case", "net:Mixed_Case", Tracepoint, "events", one(2, 500)},
		{server, "cpu-cycles", "cycles", Hardware, "cycles", one(0, 0)},
		{server, "instructions", "instructions", Hardware, "instructions", one(0, 1)},
		{server, "branch-misses", "branch-misses", Hardware, "events", one(0, 5)},
		{server, "ref-cycles", "ref-cycles", Hardware, "cycles", one(0, 9)},
		{server, "branch-load-misses", "branch-load-misses", Hardware, "events", one(3, 0x10005)},
		{server, "l1d-read-miss", "L1-dcache-load-misses", Hardware, "events", one(3, 0x10000)},
		{server, "llc-misses", "LLC-load-misses", Hardware, "events", one(3, 0x10002)},
		{server, "dTLB-stores", "dTLB-stores", Hardware, "events", one(3, 0x103)},
		{server, "node-prefetch-misses", "node-prefetch-misses", Hardware, "events", one(3, 0x10206)},
		{server, "R01A8", "r1a8", Hardware, "events", one(4, 0x1a8)},
		{server, "cpu/r0x1a8/", "cpu/config=0x1a8/", Hardware, "events", one(4, 0x1a8)},
		{server, "cpu/umask=1, Event=0XA8,inv,cmask=010/", "cpu/cmask=0xa,event=0xa8,inv=0x1,umask=0x1/", Hardware, "events", one(4, 0x0a8001a8)},
		{server, "cpu/event=0x28f,umask=3/", "cpu/event=0x28f,umask=0x3/", Hardware, "events", one(4, 0x20000038f)},
		{server, "cpu/cmask=1,config=0xffffffff/", "cpu/config=0xffffffff,cmask=0x1/", Hardware, "events", one(4, 0x01ffffff)},
		{server, "cpu/slots/", "cpu/slots/", Hardware, "events", one(4, 0x400)},
		{server, "cpu/by-mask,umask=2/", "cpu/by-mask,umask=0x2/", Hardware, "events", one(4, 0x210)},
		{server, "cpu/mem-loads/", "cpu/mem-loads/", Hardware, "events", []Encoding{{Type: 4, Config: 0x1cd, Config1: 3}}},
		{server, "cpu/ldlat=32,mem-loads/", "cpu/mem-loads,ldlat=0x20/", Hardware, "events", []Encoding{{Type: 4, Config: 0x1cd, Config1: 32}}},
		{server, "cpu/scattered=0x45/", "cpu/scattered=0x45/", Hardware, "events", []Encoding{{Type: 4, Config2: 1<<44 | 1<<7 | 1<<1}}},
		{server, "power/energy-pkg/", "power/energy-pkg/", Hardware, "events", []Encoding{{Type: 11, Config: 2, CPUs: []int{0, 32}}}},
		{arm, "cycles", "cycles", Hardware, "cycles", one(0, 0)},
		{arm, "r11", "r11", Hardware, "events", one(4, 0x11)},
		{hybrid, "page-faults", "page-faults", Software, "events", one(1, 2)},
		{hybrid, "instructions", "instructions", Hardware, "instructions",
			[]Encoding{{Config: 0x400000001, CPUs: bigCores}, {Config: 0xa00000001, CPUs: smallCores}}},
		{hybrid, "LLC-loads", "LLC-loads", Hardware, "events",
			[]Encoding{{Type: 3, Config: 0x400000002, CPUs: bigCores}, {Type: 3, Config: 0xa00000002, CPUs: smallCores}}},
		{hybrid, "r3c", "r3c", Hardware, "events",
			[]Encoding{{Type: 4, Config: 0x3c, CPUs: bigCores}, {Type: 10, Config: 0x3c, CPUs: smallCores}}},
		{hybrid, "cpu/event=60/", "cpu/event=0x3c/", Hardware, "events",
			[]Encoding{{Type: 4, Config: 0x3c, CPUs: bigCores}, {Type: 10, Config: 0x3c, CPUs: smallCores}}},
		{hybrid, "cpu_atom/event=60/", "cpu_atom/event=0x3c/", Hardware, "events", []Encoding{{Type: 10, Config: 0x3c, CPUs: smallCores}}},
	}

	refusals = []struct {
		pmus  files
		spec  string
		cause refusal.Cause
		text  string
	}{
		{virtualMachine, "cycles", refusal.Unsupported, "use cpu-clock"},
		{virtualMachine, "LLC-loads", refusal.Unsupported, "use cpu-clock"},
		{virtualMachine, "r3c", refusal.Unsupported, "use cpu-clock"},
		{virtualMachine, "cpu/event=1/", refusal.Unsupported, "use cpu-clock"},
		{virtualMachine, "CPU_CLK_UNHALTED", refusal.NotFound, "it is cycles, but this machine has no hardware counters: use cpu-clock"},
		{virtualMachine, "tsc", refusal.NotFound, "did you mean msr/tsc/?"},
		{server, "CPU_CLK_UNHALTED:100000:0:1:1", refusal.NotFound, "it is cycles period=100000"},
		{server, "", refusal.Invalid, "try cpu-clock"},
		{server, strings.Repeat("x", 9000), refusal.TooLarge, "limit"},
		{server, "page_faults", refusal.NotFound, "did you mean page-faults?"},
		{server, "zzzzzz", refusal.NotFound, "the file events"},
		{server, "cycles,instructions", refusal.Invalid, "a counter for each"},
		{server, "cpu/event=1/,cycles", refusal.Invalid, "a counter for each"},
		{server, "cycles:u", refusal.Invalid, "cycles with the option kernel=off"},
		{server, "r3c:kpp", refusal.Invalid, "r3c with the option user=off"},
		{server, "cycles:pp", refusal.Invalid, "use cycles alone"},
		{server, "cycles:1000", refusal.Invalid, "period=N"},
		{server, "cpu/event=1/u", refusal.Invalid, "kernel=off"},
		{server, "sched:sched_switch:k", refusal.Invalid, "user=off"},
		{server, "uprobe:/opt/app:main:u", refusal.Invalid, "kernel=off"},
		{server, "iTLB-stores", refusal.NotFound, "no event"},
		{server, "r12345678123456781", refusal.OutOfRange, "16 hex digits"},
		{server, "cpu/event=0x1000/", refusal.OutOfRange, "the most is 0xfff"},
		{server, "cpu/inv=2/", refusal.OutOfRange, "the most is 0x1"},
		{server, "cpu/event=3c/", refusal.Invalid, "such as 60 or 0x3c"},
		{server, "cpu/event=1,EVENT=2/", refusal.Invalid, "twice"},
		{server, "cpu/event=1", refusal.Invalid, "both slashes"},
		{server, "cpu/evnet=1/", refusal.NotFound, "did you mean event?"},
		{server, "cpu/../", refusal.NotFound, "no term"},
		{server, "cpu/event=1,period=9/", refusal.Invalid, "option period=N"},
		{server, "cpu/by-mask/", refusal.Invalid, "add umask=N"},
		{server, "cpu/slots,mem-loads/", refusal.Invalid, "a counter for each"},
		{server, "cpu/future=1/", refusal.Unsupported, "config3"},
		{server, "powr/event=1/", refusal.NotFound, "did you mean power?"},
		{virtualMachine, "uprobe/config1=4096/", refusal.Unsupported, "uprobe:PATH:SYMBOL"},
		{server, "sched_switch", refusal.NotFound, "did you mean sched:sched_switch?"},
		{server, "sched:sched_swich", refusal.NotFound, "did you mean sched:sched_switch?"},
		{server, "scheduler:sched_switch", refusal.NotFound, "did you mean sched:sched_switch?"},
		{server, "sched:*", refusal.Invalid, "pattern"},
		{server, "proffs_1_00000001:probe", refusal.NotFound, "no tracepoint"},
		{server, "uprobe:/opt/app", refusal.Invalid, "uprobe:PATH:SYMBOL"},
		{server, "uprobe:./app:main", refusal.Invalid, "not absolute"},
		{server, "kprobe:vfs_read\n-:other/probe", refusal.Invalid, "control character"},
		{server, "kprobe:vfs_read x=@jiffies", refusal.Invalid, "kprobe:SYMBOL"},
		{server, "kprobe:0xffffffff81000000", refusal.Invalid, "kprobe:SYMBOL"},
	}
)

func TestEncodings(t *testing.T) {
	for _, c := range encodings {
		m, _ := fixture(t, c.pmus)
		want := Event{Name: c.name, Kind: c.kind, Unit: c.unit, Encodings: c.want}
		for _, spec := range []string{c.spec, c.name} {
			got, err := m.Parse(spec)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%q: %v\n%s", spec, err, diff)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		m, _ := fixture(t, c.pmus)
		_, err := m.Parse(c.spec)
		wantRefusal(t, err, c.cause, c.text)
	}
}

func TestUprobeSplitsPathFromSymbol(t *testing.T) {
	m, _ := fixture(t, server)
	for _, c := range [][2]string{
		{"/opt/App", "Main"},
		{"/opt/my app:v2/a,b", "shop::Cart::add(int, char)"},
		{"/opt/app", "name[abi:cxx11]"},
		{"/opt/app", "example.com/shop.(*Cart).Add"},
	} {
		e, err := m.Parse("UPROBE:" + c[0] + ":" + c[1])
		if err != nil || e.Kind != Uprobe || e.Path != c[0] || e.Symbol != c[1] {
			t.Errorf("%q: got %+v, %v", c, e, err)
		}
	}
}

func TestWithoutTracefs(t *testing.T) {
	m, _ := fixture(t, virtualMachine)
	m.openTracefs = func() (*os.Root, error) { return nil, unix.EPERM }
	_, err := m.Parse("sched:sched_switch")
	wantRefusal(t, err, refusal.Denied, "CAP_SYS_ADMIN")
	must(t, m.SweepProbes())
	if list := m.List(); list[len(list)-1] != (Listed{"hardware", "msr/tsc/"}) {
		t.Errorf("lists what it cannot count: %v", list)
	}
}

func TestList(t *testing.T) {
	m, _ := fixture(t, server)
	list := m.List()
	var hardware []string
	for _, row := range list {
		if row.Kind == "hardware" {
			hardware = append(hardware, row.Name)
		}
	}
	want := []string{"cycles", "instructions", "L1-dcache-loads", "L1-icache-loads", "cpu/by-mask/", "cpu/mem-loads/", "cpu/slots/", "power/energy-pkg/"}
	if diff := cmp.Diff(want, hardware); diff != "" {
		t.Error(diff)
	}
	for _, row := range []Listed{{"clock", "cpu-clock"}, {"wait", "wait"}, {"kprobe", "kprobe:SYMBOL"}, {"tracepoint", "sched:sched_switch"}} {
		if !slices.Contains(list, row) {
			t.Errorf("%v is not listed", row)
		}
	}
}

func TestCPULists(t *testing.T) {
	m, _ := fixture(t, server)
	if cpus, err := m.OnlineCPUs(); err != nil || !slices.Equal(cpus, []int{0, 2, 3}) {
		t.Errorf("online: %v, %v", cpus, err)
	}
	if cpus, err := ParseCPUList("3, 1-3,0\n"); err != nil || !slices.Equal(cpus, []int{0, 1, 2, 3}) {
		t.Errorf("untidy: %v, %v", cpus, err)
	}
	for _, list := range []string{"", "1,", "3-1", "-1", "a", "1-2-3"} {
		_, err := ParseCPUList(list)
		wantRefusal(t, err, refusal.Invalid, "0,2-3")
	}
	_, err := ParseCPUList("0-99999999999")
	wantRefusal(t, err, refusal.OutOfRange, "no CPU 99999999999")
}

func FuzzParse(f *testing.F) {
	for _, c := range encodings {
		f.Add(c.spec)
	}
	for _, c := range refusals {
		f.Add(c.spec)
	}
	m, _ := fixture(f, server)
	f.Fuzz(func(t *testing.T, spec string) {
		e, err := m.Parse(spec)
		if err != nil {
			if refusal.CauseOf(err) == refusal.Failed || errors.Unwrap(err) == nil || strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("%q: not a one-line refusal of the input: %v", spec, err)
			}
			return
		}
		again, err := m.Parse(e.Name)
		if diff := cmp.Diff(e, again); err != nil || diff != "" {
			t.Fatalf("%q: its canonical name is another event: %v\n%s", spec, err, diff)
		}
	})
}

func FuzzParseCPUList(f *testing.F) {
	f.Add("0,2-3")
	f.Fuzz(func(t *testing.T, list string) {
		if cpus, err := ParseCPUList(list); err == nil && (len(cpus) == 0 || !slices.IsSorted(cpus)) {
			t.Fatalf("%q: %v", list, cpus)
		}
	})
}

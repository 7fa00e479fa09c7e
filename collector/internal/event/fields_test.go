package event

import (
	"slices"
	"strings"
	"testing"
)

const sampleFormat = `name: made_up
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;
	field:int common_pid;	offset:4;	size:4;	signed:1;

	field:char prev_comm[16];	offset:8;	size:16;	signed:0;
	field:__data_loc char[] filename;	offset:24;	size:4;	signed:0;
	field:const char *const * argv;	offset:32;	size:8;	signed:0;
	field:__u8 saddr[sizeof(struct in6_addr)];	offset:40;	size:16;	signed:0;

print fmt: "field:not one;"
`

func TestFields(t *testing.T) {
	m, tracefs := fixture(t, virtualMachine)
	writeFiles(t, tracefs, files{"events/sched/sched_switch/format": sampleFormat})
	e, err := m.Parse("sched:sched_switch")
	must(t, err)
	if got, want := m.Fields(e), []string{"common_pid", "prev_comm", "filename", "argv", "saddr"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParseFields(f *testing.F) {
	f.Add(sampleFormat)
	f.Fuzz(func(t *testing.T, format string) {
		for _, name := range parseFields(format) {
			if name == "" || strings.ContainsAny(name, " \n;[") {
				t.Errorf("%q is no field's name", name)
			}
		}
	})
}

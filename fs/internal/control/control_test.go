package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/aotmaps"
	"github.com/proffs/proffs/fs/testdata/fake"
)

// write sends a script in pieces of a size, as a shell does, going on after a failure. It returns what was run.
func write(counter, script string, piece int) (calls string, failed error) {
	c := new(fake.Collector)
	target := Target{Maps: new(aotmaps.Set), Queues: NewQueues(), Collector: c, Counter: counter, DeleteSession: func(name string) error { return c.Delete("session " + name) }}
	target.SaveView = func(name string, replace bool, path string) error { return c.Save(name+" of "+path, replace) }
	f := NewFile(target.Parse, func(_ string, err error) { failed = errors.Join(failed, err) }, slog.Default())
	for p := range slices.Chunk([]byte(script), piece) {
		if err := f.Write(context.Background(), p); (err == nil) != (failed == nil) {
			return "", fmt.Errorf("a write returned %w after the failure %w", err, failed)
		}
	}
	_ = f.Finish(context.Background()) // failed has it
	return strings.Join(c.Calls(), " "), failed
}

func TestCommands(t *testing.T) {
	for _, c := range []struct{ counter, script, want string }{
		{"", "start\nstop a b\nreset a", `Start[] Stop["a" "b"] Reset["a"]`},
		{"", "\ufeff# setup\r\n\r\n  STOP\t\u00a0Faults  # why\r\nStart\r", `Stop["Faults"] Start[]`},
		{"", `new f sched:x filter='a == "b" # c' image=a#b HZ=9`, `New["f" "sched:x" "filter=a == \"b\" # c" "image=a#b" "HZ=9"]`},
		{"", `new f uprobe:/a\ b:f "filter=x == \"\d\"" ''`, `New["f" "uprobe:/a b:f" "filter=x == \"\\d\"" ""]`},
		{"", "new f cycles hz = 9 pid =1 cpu= 2 depth= paused for= kernel=off", `New["f" "cycles" "hz=9" "pid=1" "cpu=2" "depth=" "paused" "for=" "kernel=off"]`},
		{"", "new f e filter = 'pid == 1' hz= typo=3", `New["f" "e" "filter=pid == 1" "hz=" "typo=3"]`},
		{"", "set history = 5m jit=", `SetSettings["history=5m" "jit="]`},
		{"", "save a\nsave taken REPLACE", `Save["a" "false"] Save["taken" "true"]`},
		{"", "delete a\ndelete counters/b/\ndelete sessions/c", `Delete["a"] Delete["b"] Delete["session c"]`},
		{"", "save a View = past/last/5m replace\nsave b replace 'view=time/2026-12-24 19:25'", `Save["a of past/last/5m" "true"] Save["b of time/2026-12-24 19:25" "true"]`},
		{"", "save 'a;b'\ndelete sessions/50%25/", `Save["a;b" "false"] Delete["session 50%"]`},
		{"f", "start\nstop\nreset\nset hz=5 kernel=off", `Start["f"] Stop["f"] Reset["f"] SetOptions["f" "hz=5" "kernel=off"]`},
		{"", strings.Repeat(" ", maxLineBytes-4) + "stop\r\n", `Stop[]`},
	} {
		for _, piece := range []int{1, 3, 4096, 1 << 20} {
			if got, err := write(c.counter, c.script, piece); got != c.want || err != nil {
				t.Errorf("%.80q in pieces of %d ran %s, %v; want %s", c.script, piece, got, err, c.want)
			}
		}
	}
}

func TestRefusalsStopTheRest(t *testing.T) {
	for _, c := range []struct {
		counter, line string
		cause         refusal.Cause
		want          string
	}{
		{"", "sttart", refusal.Invalid, "did you mean start?"},
		{"", "frobnicate", refusal.Invalid, "the commands are start, stop"},
		{"", "--dump", refusal.Invalid, "no dump step"},
		{"", "dump", refusal.Invalid, "no dump step"},
		{"", "opcontrol --save=x", refusal.Invalid, "`save NAME`"},
		{"", "start --image=/bin/ls", refusal.Invalid, "image/NAME/methods"},
		{"", "new a cycles --hz=9", refusal.Invalid, "no leading dashes"},
		{"", "jit=off", refusal.Invalid, "`set jit=off`"},
		{"", "set hz=9", refusal.Invalid, "counters/default/ctl"},
		{"", "set hz 9", refusal.Invalid, "`set hz=N`"},
		{"", "new a cycles history=1h", refusal.Invalid, "top of the mount"},
		{"", "new wait pid=1", refusal.Invalid, "name or its event is missing"},
		{"", "save a;reset", refusal.Invalid, "one command a line"},
		{"", "\x1b[32m# note\x1b[0m", refusal.Invalid, "escape code"},
		{"", "quit", refusal.Invalid, "`shutdown`"},
		{"", "echo stop > ctl", refusal.Invalid, "not a shell"},
		{"f", "set jit=off", refusal.Invalid, "top of the mount"},
		{"f", "save x", refusal.Invalid, "top of the mount"},
		{"f", "reset other", refusal.Invalid, "a word too many"},
		{"", "new a", refusal.Invalid, "new NAME EVENT"},
		{"", "save a replce", refusal.Invalid, "did you mean replace?"},
		{"", "delete session/a", refusal.Invalid, "did you mean sessions/a?"},
		{"", "save view=process/java", refusal.Invalid, "name comes first"},
		{"", "save a view=", refusal.Invalid, "one path"},
		{"", "save a veiw=x", refusal.Invalid, "did you mean view?"},
		{"", "delete past/default", refusal.Invalid, "only be deleted whole"},
		{"", "save 'a", refusal.Invalid, "not closed"},
		{"", "save “a”", refusal.Invalid, "typographic"},
		{"", `save a \`, refusal.Invalid, "one line"},
		{"", "\xff\xfes\x00t\x00", refusal.Invalid, "UTF-16"},
		{"", "save taken", refusal.Exists, "exists"},
		{"", "shutdown", refusal.Unsupported, "no daemon"},
		{"", strings.Repeat(" ", maxLineBytes-3) + "stop", refusal.TooLarge, "64 KiB"},
	} {
		for _, piece := range []int{1, 1 << 20} {
			ran, err := write(c.counter, c.line+"\nreset\nreset", piece)
			if ran != "" || refusal.CauseOf(err) != c.cause || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%.40q ran %q and gave %v; want %q", c.line, ran, err, c.want)
			}
		}
	}
}

func TestAPanicStopsTheRest(t *testing.T) {
	var ran []string
	q := make(queue, 1)
	parse := func(line string) (Command, error) {
		return Command{queue: q, run: func() error { ran = append(ran, line); panic(line) }}, nil
	}
	f := NewFile(parse, func(string, error) {}, slog.New(slog.DiscardHandler))
	for _, line := range []string{"save x\n", "reset\n"} {
		if err := f.Write(t.Context(), []byte(line)); err == nil || len(ran) != 1 || len(q) != 0 {
			t.Errorf("ran %q, with %v, and %d are in the queue", ran, err, len(q))
		}
	}
}

func TestState(t *testing.T) {
	c := &fake.Collector{Definitions: []collector.Definition{
		{Name: "default", Event: "cpu-clock", Options: []string{"hz=99"}},
		{Name: "opens", Event: "uprobe:/a b:f", Options: []string{"filter=comm == 'x'", "pid=1,2"}, Running: true},
	}}
	check := func(counter, want string) {
		t.Helper()
		if got, err := (Target{Maps: new(aotmaps.Set), Collector: c, Counter: counter}).State(); string(got) != want || err != nil {
			t.Errorf("got %v\n%swant\n%s", err, got, want)
		}
	}
	const (
		settings = "set jit=on history=1h\n"
		options  = `filter='comm == '\''x'\''' pid=1,2`
		opens    = "new opens 'uprobe:/a b:f' " + options + "\nstart opens\n"
	)
	c.Definitions = append(c.Definitions, collector.Definition{Name: "old", Event: "wait", Options: []string{"pid=7"}, Spent: true})
	const spent = "# its processes have exited: new old wait pid=7\n"
	check("opens", "set "+options+"\nstart\n")
	check("", settings+"new default cpu-clock hz=99 paused replace\nstop default\n"+opens+spent)
}

func FuzzCommands(f *testing.F) {
	for _, seed := range []string{"new a b c='d e' f = 1\r\nstop # x", "\ufeffsave \"a\\\"\" replace", "delete sessions/x/", "set =\\ ''",
		"set hz=5 memory=1G", "aot a /x", "shutdown", "--dump"} {
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, script string, piece uint8) {
		whole, wholeErr := write("", script, len(script)+1)
		cut, cutErr := write("", script, int(piece)+1)
		if whole != cut || fmt.Sprint(wholeErr) != fmt.Sprint(cutErr) {
			t.Fatalf("whole: %s, %v; in pieces: %s, %v", whole, wholeErr, cut, cutErr)
		}
		if words, err := split(script); err == nil {
			if again, err := split(join(words...)); err != nil || !slices.Equal(words, again) {
				t.Fatalf("%q, written as %s, reads as %q, %v", words, join(words...), again, err)
			}
		}
	})
}

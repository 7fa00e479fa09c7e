package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/testdata/need"
)

const sample = `# A build machine.
history = "10m"
inline = false
session_dir = "/srv/profiles"
group = 100
debug_dirs = ["/a", "/b"]

[[counter]]
name = "default"
event = "cpu-clock"
hz = 499
cpu = [0, "2-3"]
stack-bytes = "8K"

[[counter]]
name = "faults"
event = "page-faults"
count-only = true
paused = false
`

// summary is all that a config would ask for.
func summary(f *File, paused bool) string {
	lines := []string{fmt.Sprint(f.SessionDir, " ", f.Group, " ", f.DebugDirs)}
	for _, setting := range f.settings {
		lines = append(lines, setting.word())
	}
	for _, k := range f.counters {
		lines = append(lines, fmt.Sprint(k.name.value, " ", k.event.value, " ", k.words(paused)))
	}
	return strings.Join(lines, "\n")
}

func TestSpellingsGiveTheSameWords(t *testing.T) {
	const want = `/srv/profiles 100 [/a /b]
history=10m
inline=off
default cpu-clock [cpu=0,2-3 hz=499 stack-bytes=8K]
faults page-faults [count-only=on paused=off]`
	for name, text := range map[string]string{
		"clean":           sample,
		"windows":         "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"no last newline": strings.TrimSpace(sample),
		"case":            strings.NewReplacer("history", "History", "[[counter]]", "[[Counter]]", "name", "NAME").Replace(sample),
		"dashes":          strings.NewReplacer("session_dir", "session-dir", "stack-bytes", "stack_bytes").Replace(sample),
		"strings":         strings.NewReplacer("499", `"499"`, "false", `"off"`, `[0, "2-3"]`, `"0,2-3"`).Replace(sample),
		"whole float":     strings.Replace(sample, "499", "499.0", 1),
		"last slash":      strings.Replace(sample, "profiles", "profiles/", 1),
	} {
		f, err := Read("c.toml", strings.NewReader(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := summary(f, false); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestPausedWinsOverTheFile(t *testing.T) {
	f, err := Read("c.toml", strings.NewReader(sample))
	if err != nil {
		t.Fatal(err)
	}
	if got := summary(f, true); !strings.HasSuffix(got, "stack-bytes=8K paused]\nfaults page-faults [count-only=on paused]") {
		t.Errorf("got\n%s", got)
	}
}

func TestErrorsHaveTheirLine(t *testing.T) {
	const counter = "[[counter]]\nname = 'a'\nevent = 'cpu-clock'\n"
	for text, want := range map[string]string{
		"# c\n\nmemroy = 1":                                 `:3: unknown key "memroy"; did you mean memory?`,
		"[server]\nport = 1":                                `:1: unknown key "server"; the keys here are jit,`,
		"jit = true\n[[counters]]":                          `:2: unknown key "counters"; did you mean counter?`,
		"hz = 9":                                            ":1: hz belongs to a counter",
		"jit = true\nJIT = false":                           ":1: jit and JIT are the same key",
		"jit = true\njit = false":                           ":2: ",
		"jit = on":                                          `:1: expected value but found "on"`,
		"jit = true\rinline = true":                         ":1: lines end in CR alone",
		"```toml\njit = true\n```":                          ":1: ``` is Markdown",
		"\nhistory = “1h”":                                  ":2: this line has curly quotes",
		"\njit =\u00a0true":                                 ":2: this line has a no-break",
		"jit = on # it’s on":                                `:1: expected value but found "on"`,
		"jit = [true]":                                      ":1: jit: write one",
		"session_dir = '~/p'":                               `:1: session_dir: "~/p" is not an absolute path`,
		"\ndebug_dirs = [\n'/a',\n# c\n'b']":                `:2: debug_dirs: "b" is not an absolute path`,
		"counter = 'faults'":                                ":1: a counter is a table",
		"counter = [{name = 'a', evnt = 'x'}]":              `:1: unknown key "evnt"; did you mean event?`,
		"[counter]\nname = 'a'":                             ":1: counter a has no event",
		counter + "\n[[counter]]\nevent = 'x'":              ":5: this counter has no name",
		counter + counter:                                   ":5: there are two counters named a",
		counter + "memory = '1G'":                           ":4: memory is not an option of a counter; move it above",
		counter + "replace = true":                          `:4: unknown key "replace"`,
		counter + "pid = [[1]]":                             ":4: pid: write one",
		counter + "filter = '''\nperod = 1\n'''\nperod = 1": `:7: unknown key "perod"; did you mean period?`,
	} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			if _, err := Read("c.toml", strings.NewReader(saved)); err == nil || !strings.HasPrefix(err.Error(), "c.toml"+want) {
				t.Errorf("%q: got %v, want %s", saved, err, want)
			}
		}
	}
}

func TestEndlessFileIsRefused(t *testing.T) {
	if _, err := Load("/dev/zero"); err == nil || !strings.Contains(err.Error(), "over 64 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestACollectorHasTheFilesMemoryFromItsStart(t *testing.T) {
	need.Root(t)
	open := func(text string) (*collector.Collector, error) {
		f, err := Read("c.toml", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return f.Open(collector.Config{})
	}
	if _, err := open("history = '1h'\nmemory = 'much'"); err == nil || !strings.HasPrefix(err.Error(), "c.toml:2: memory=much: ") {
		t.Errorf("a bad size gives %v", err)
	}
	c, err := open("history = '1h'\nmemory = '64M'")
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if c.Memory() != 64<<20 {
		t.Errorf("it has %d bytes", c.Memory())
	}
}

// FuzzRead checks that whatever is refused is refused with a line of the file.
func FuzzRead(f *testing.F) {
	f.Add(sample + exportSample)
	f.Add("counter = [{name = 'a'}]\n[a.b]\nc = 1979-05-27")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Read("c.toml", strings.NewReader(text))
		if err == nil || len(text) > maxBytes {
			return
		}
		if hasLine, ok := errors.AsType[lineError](err); !ok || hasLine.line < 1 || hasLine.line > strings.Count(text, "\n")+1 {
			t.Errorf("no line in: %v", err)
		}
	})
}

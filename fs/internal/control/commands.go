// Package control turns the lines written to a ctl file into calls on the collector, and the collector's state back
// into lines.
package control

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/aotmaps"
	"github.com/proffs/proffs/fs/internal/pathname"
)

// Collector is what commands act on.
type Collector interface {
	New(by collector.Caller, name, event string, options []string) error
	Start(names ...string) error
	Stop(names ...string) error
	Reset(names ...string) error
	Delete(name string) error
	SetOptions(by collector.Caller, name string, options []string) error
	SetSettings(assignments []string) error
	Save(name string, replace bool) error
	Counters() []collector.Definition
	Settings() []collector.Field
}

// Target is what one ctl file controls, and for whom.
type Target struct {
	Collector     Collector
	Maps          *aotmaps.Set
	Queues        Queues
	DeleteSession func(name string) error
	DeletePast    func() error
	SaveView      func(name string, replace bool, path string) error
	Shutdown      func() error // nil where there is no daemon to end
	Counter       string       // "" for the root's ctl
	By            collector.Caller
}

// form is a command as one kind of ctl file takes it.
type form struct {
	arguments        string
	minArgs, maxArgs int
	run              func(t Target, args []string) error // nil if this kind of file does not take the command
}

type command struct {
	verb, help    string
	root, counter form
	queue         func(q Queues, args []string) queue // nil if it waits for no other command
}

const many = math.MaxInt

func commands() []command {
	return []command{
		onCounters("start", "count; no name means all", Collector.Start),
		onCounters("stop", "stop counting, and keep the samples", Collector.Stop),
		onCounters("reset", "drop the samples", Collector.Reset),
		{verb: "new", help: "add a counter; the file events lists the events", queue: counterQueue,
			root: form{"NAME EVENT [OPTION...]", 2, many, newCounter}},
		{verb: "set", help: "change settings; KEY= restores a default", queue: counterQueue,
			root: form{"KEY=VALUE...", 1, many, setSettings}, counter: form{"OPTION...", 1, many, setOptions}},
		{verb: "save", help: "copy all counters, or view=PATH, to sessions/NAME", queue: saveQueue, root: form{"NAME [replace]", 1, many, save}},
		{verb: "aot", help: "open a Leyden AOT map as aot/NAME", queue: mapQueue, root: form{"NAME PATH", 2, 2, openMap}},
		{verb: "delete", help: "remove a counter, sessions/NAME, aot/NAME or past", queue: deleteQueue, root: form{"NAME", 1, 1, remove}},
		{verb: "shutdown", help: "save the session previous, and unmount even if busy", root: form{"", 0, 0, shutdown}},
	}
}

func onCounters(verb, help string, act func(Collector, ...string) error) command {
	onNamed := func(t Target, counters []string) error {
		err := act(t.Collector, counters...)
		if refusal.CauseOf(err) == refusal.NotFound {
			return cmp.Or(refuseOptions(counters), err)
		}
		return err
	}
	return command{verb: verb, help: help, queue: counterQueue,
		root:    form{"[NAME...]", 0, many, onNamed},
		counter: form{"", 0, 0, func(t Target, _ []string) error { return act(t.Collector, t.Counter) }},
	}
}

func (c command) syntax(f form) string { return strings.TrimSpace(c.verb + " " + f.arguments) }

// Usage describes a command for help.
type Usage struct {
	Syntax, Help  string
	CounterSyntax string // "" if a counter's ctl does not take it
}

// Usages lists the commands.
func Usages() []Usage {
	var usages []Usage
	for _, c := range commands() {
		usage := Usage{Syntax: c.syntax(c.root), Help: c.help}
		if c.counter.run != nil {
			usage.CounterSyntax = c.syntax(c.counter)
		}
		usages = append(usages, usage)
	}
	return usages
}

// Command is a line that is ready to run. The zero value is a line with no words.
type Command struct {
	run   func() error
	queue queue
	after queue // whose commands must finish before it enters its own
}

// Parse finds a line's command, and checks the number of its words.
func (t Target) Parse(line string) (Command, error) {
	words, err := split(line)
	if err != nil || len(words) == 0 {
		return Command{}, err
	}
	if err := refuseFlags(words); err != nil {
		return Command{}, err
	}
	verb, args := strings.ToLower(words[0]), words[1:]
	table := commands()
	i := slices.IndexFunc(table, func(c command) bool { return c.verb == verb })
	if i < 0 {
		return Command{}, unknownCommand(words[0])
	}
	c, f := table[i], table[i].root
	if t.Counter != "" {
		f = c.counter
	}
	switch {
	case f.run == nil:
		return Command{}, refusal.New(refusal.Invalid, "a counter's ctl does not take %s; write it to the ctl at the top of the mount", verb)
	case len(args) < f.minArgs:
		return Command{}, refusal.New(refusal.Invalid, "too few words; write: %s", c.syntax(f))
	case len(args) > f.maxArgs:
		return Command{}, refusal.New(refusal.Invalid, "%q is a word too many; write: %s", args[f.maxArgs], c.syntax(f))
	}
	parsed := Command{run: func() error { return f.run(t, args) }}
	if c.queue != nil {
		parsed.queue = c.queue(t.Queues, args)
	}
	if dropsSamples(c.verb, args) {
		parsed.after = t.Queues.saves
	}
	return parsed, nil
}

func newCounter(t Target, args []string) error {
	options := joinAssignments(args[2:], isKey)
	if err := cmp.Or(refuseMissingName(args), refuseSettings(options)); err != nil {
		return err
	}
	return t.Collector.New(t.By, args[0], args[1], options)
}

func setSettings(t Target, args []string) error {
	args = joinAssignments(args, isKey)
	if err := refuseOptions(args); err != nil {
		return err
	}
	return t.Collector.SetSettings(args)
}

func setOptions(t Target, args []string) error {
	args = joinAssignments(args, isKey)
	if err := refuseSettings(args); err != nil {
		return err
	}
	return t.Collector.SetOptions(t.By, t.Counter, args)
}

// setsKey reports whether a word such as HZ=99 sets one of the keys.
func setsKey(keys []collector.Usage, word string) bool {
	key, _, _ := strings.Cut(word, "=")
	return slices.ContainsFunc(keys, func(u collector.Usage) bool { return strings.EqualFold(u.Name, key) })
}

func isKey(word string) bool {
	return setsKey(collector.Options(), word) || setsKey(collector.Settings(), word)
}

const replace, viewKey = "replace", "view"

func save(t Target, args []string) error {
	var replaces bool
	var views []string
	if key, _, assigns := strings.Cut(args[0], "="); assigns && strings.EqualFold(key, viewKey) && (len(args) > 1 || strings.Contains(args[0], "/")) {
		return refusal.New(refusal.Invalid, "the session's name comes first; write: save NAME %s", args[0])
	}
	for _, word := range joinAssignments(args[1:], func(word string) bool { return strings.EqualFold(word, replace) }) {
		switch key, path, assigns := strings.Cut(word, "="); {
		case strings.EqualFold(word, replace):
			replaces = true
		case !assigns || !strings.EqualFold(key, viewKey):
			return refusal.New(refusal.Invalid, "only replace and view=PATH may follow a session's name, not %q%s", word,
				refusal.DidYouMean(key, []string{replace, viewKey}))
		case path == "" || len(views) > 0:
			return refusal.New(refusal.Invalid, "view= takes one path, as in view=past/process/java/last/10m")
		default:
			views = append(views, path)
		}
	}
	if len(views) > 0 {
		return t.SaveView(args[0], replaces, views[0])
	}
	return t.Collector.Save(args[0], replaces)
}

func openMap(t Target, args []string) error {
	name, path := args[0], args[1]
	if !filepath.IsAbs(path) {
		return refusal.New(refusal.Invalid, "%q is not an absolute path, and the daemon has no working directory; write: aot NAME $PWD/FILE", path)
	}
	return t.Maps.Load(name, aotmaps.Source{Path: path, Open: t.By.Open})
}

// splitDeleted cuts the argument of delete at its first slash. One at its end comes from Tab completion.
func splitDeleted(word string) (directory, name string, nested bool) {
	return strings.Cut(strings.TrimSuffix(word, "/"), "/")
}

func isCountersDir(directory string) bool { return strings.EqualFold(directory, "counters") }

func remove(t Target, args []string) error {
	directory, name, nested := splitDeleted(args[0])
	if decoded, err := pathname.Decode(name); err == nil {
		name = string(decoded)
	}
	switch {
	case !nested:
		err := t.Collector.Delete(directory)
		if refusal.CauseOf(err) == refusal.NotFound && strings.EqualFold(directory, "past") { // a counter may have that name
			return t.DeletePast()
		} else if refusal.CauseOf(err) == refusal.NotFound {
			return fmt.Errorf("%w; for a session or a map, write sessions/NAME or aot/NAME", err)
		}
		return err
	case isCountersDir(directory):
		return t.Collector.Delete(name)
	case strings.EqualFold(directory, "sessions"):
		return t.DeleteSession(name)
	case strings.EqualFold(directory, "past"):
		return refusal.New(refusal.Invalid, "the past can only be deleted whole; write: delete past")
	case strings.EqualFold(directory, "aot"):
		return t.Maps.Delete(name)
	}
	return refusal.New(refusal.Invalid, "%q is not a counter's name, sessions/NAME or aot/NAME%s", args[0],
		refusal.DidYouMean(args[0], []string{"sessions/" + name, "aot/" + name}))
}

func shutdown(t Target, _ []string) error {
	if t.Shutdown == nil {
		return refusal.New(refusal.Unsupported, "this tree has no daemon to shut down; unmount it instead")
	}
	if err := t.Shutdown(); err != nil {
		return fmt.Errorf("shutting down: %w", err)
	}
	return nil
}

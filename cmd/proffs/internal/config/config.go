// Package config reads the TOML file of `proffs mount --config`.
//
// It knows no option or setting of its own. Their keys come from the collector's tables, and their values become the
// words that ctl takes, which the collector then validates. Every error names the file and the line.
package config

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
)

const (
	maxBytes       = 64 << 10
	defaultCounter = "default"
)

// File is a config whose keys are known. Apply validates the values.
type File struct {
	SessionDir, Group string
	DebugDirs         []string

	name, text string
	groupAt    keyPath
	settings   []assignment
	counters   []counter
	export     *export // nil if there is no such table
}

// table is a TOML table, as the library decodes it.
type table = map[string]any

// assignment is a setting or an option.
type assignment struct {
	key, value string
	at         keyPath
}

func (a assignment) word() string { return a.key + "=" + a.value }

// Load reads a file. No path gives the empty config.
func Load(path string) (*File, error) {
	if path == "" {
		return &File{}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	defer file.Close()
	return Read(path, file)
}

// Read reads a config, which errors will call name.
func Read(name string, r io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is over %d KiB, the limit for a config; is it the right file?", name, maxBytes>>10)
	}
	f := &File{name: name, text: string(text)}
	var top table
	if _, err := toml.Decode(f.text, &top); err != nil {
		return nil, f.explainSyntax(err)
	}
	if err := f.each(top, keyPath{}, f.readKey); err != nil {
		return nil, err
	}
	return f, nil
}

// Text returns the config as it was read.
func (f *File) Text() string { return f.text }

// GroupError adds the file and the line of the key "group" to an error about its value.
func (f *File) GroupError(err error) error {
	if f.Group == "" {
		return err
	}
	return f.errorAt(f.groupAt, err)
}

// each reads the keys of a table, and gives errors their line. As in ctl, case and _ for - make no difference.
func (f *File) each(t table, within keyPath, read func(key string, value any, at keyPath) error) error {
	seen := map[string]string{}
	for _, spelling := range slices.Sorted(maps.Keys(t)) {
		key, at := fold(spelling), keyPath{within.table, within.index, spelling}
		if other, twice := seen[key]; twice {
			return f.errorAt(at, fmt.Errorf("%s and %s are the same key; keep one", spelling, other))
		}
		seen[key] = spelling
		if err := read(key, t[spelling], at); err != nil {
			return f.errorAt(at, err)
		}
	}
	return nil
}

func fold(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

func (f *File) readKey(key string, value any, at keyPath) (err error) {
	switch {
	case key == "session-dir":
		f.SessionDir, err = absolutePath(value)
	case key == "debug-dirs":
		f.DebugDirs, err = listOf(value, absolutePath)
	case key == "group":
		f.groupAt = at
		f.Group, err = scalar(value)
	case key == "counter":
		return f.readCounters(value)
	case key == "export":
		return f.readExport(value, at)
	case slices.Contains(names(collector.Settings()), key):
		setting := assignment{key: key, at: at}
		setting.value, err = scalar(value)
		f.settings = append(f.settings, setting)
	case slices.Contains(counterKeys(), key):
		return fmt.Errorf("%s belongs to a counter; put it in a [[counter]] table, with name = %q for the built-in one", at.key, defaultCounter)
	case slices.Contains(exportKeys(), key) && key != "counters":
		return fmt.Errorf("%s belongs to the export; write [export] on the line before it", at.key)
	default:
		return unknownKey(at.key, topKeys())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", at.key, err)
	}
	return nil
}

func topKeys() []string {
	return append(names(collector.Settings()), "session_dir", "group", "debug_dirs", "counter", "export")
}

func isTopKey(key string) bool {
	return slices.ContainsFunc(topKeys(), func(top string) bool { return fold(top) == key })
}

func names(usages []collector.Usage) []string {
	var list []string
	for _, u := range usages {
		list = append(list, u.Name)
	}
	return list
}

func unknownKey(key string, known []string) error {
	hint := refusal.DidYouMean(key, known)
	if hint == "" {
		hint = "; the keys here are " + strings.Join(known, ", ")
	}
	return fmt.Errorf("unknown key %q%s", key, hint)
}

// Open opens a collector for Apply. It has the file's memory from the start, or it would warn that a small cgroup has no room
// for the default.
func (f *File) Open(config collector.Config) (*collector.Collector, error) {
	var memory assignment
	for _, setting := range f.settings {
		if setting.key == "memory" {
			memory, config.Settings = setting, []string{setting.word()}
		}
	}
	c, err := collector.Open(config)
	if err != nil && strings.HasPrefix(err.Error(), "memory=") {
		return nil, f.errorAt(memory.at, err)
	}
	return c, err
}

// Apply gives a fresh collector the settings, the export and the counters, with the built-in one unless the config
// replaces it. If paused is set, none of them starts.
func (f *File) Apply(c *collector.Collector, paused bool) error {
	for _, setting := range f.settings {
		if err := c.SetSettings([]string{setting.word()}); err != nil {
			return f.errorAt(setting.at, err)
		}
	}
	if c.SessionDir() != "" {
		if err := c.KeepPast(); err != nil {
			return err
		}
	}
	if x := f.export; x != nil {
		if err := c.StartExport(x.Export); err != nil {
			return f.errorAt(x.keyOf(err), err)
		}
	}
	self := collector.Caller{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), PID: int32(os.Getpid())}
	for _, k := range f.counters {
		if err := c.New(self, k.name.value, k.event.value, k.words(paused)); err != nil {
			return f.errorAt(k.keyOf(err), fmt.Errorf("counter %s: %w", k.name.value, err))
		}
	}
	if f.defines(defaultCounter) {
		return nil
	}
	return c.NewDefault(paused)
}

package option

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// LeastMemory is the smallest value of the setting memory.
const LeastMemory = 32 << 20

// Settings is the daemon's settings.
type Settings struct {
	JIT, Inline  Switch
	History      time.Duration
	Memory, Disk int64
	Retain       Retention
	RetainBytes  int64
}

// Retention is how long the past is kept. Its zero value is unset, so none has a value of its own.
type Retention time.Duration

const retainNone Retention = -1

// Duration returns 0 for none.
func (r Retention) Duration() time.Duration { return max(time.Duration(r), 0) }

func retention() codec[Retention] {
	const day = 24 * time.Hour
	length := duration(time.Hour)
	return codec[Retention]{
		parse: func(text string) (Retention, error) {
			if d, err := str2duration.ParseDuration(strings.ToLower(text)); d == 0 && err == nil {
				return retainNone, nil
			}
			d, err := length.parse(text)
			return Retention(d), err
		},
		print: func(r Retention) string {
			switch d := time.Duration(r); {
			case r == retainNone:
				return "0"
			case d > 0 && d%day == 0:
				return strconv.FormatInt(int64(d/day), 10) + "d"
			default:
				return length.print(d)
			}
		},
	}
}

func settingsTable() table[Settings] {
	type s = Settings
	return table[s]{"setting", []entry[s]{
		field(Usage{"jit", "jit=on|off", "read runtimes' memory and files, to name JIT code"}, func(o *s) *Switch { return &o.JIT }, onOff()),
		field(Usage{"inline", "inline=on|off", "show inlined functions as frames"}, func(o *s) *Switch { return &o.Inline }, onOff()),
		field(Usage{"history", "history=1h", "how long samples keep their time"}, func(o *s) *time.Duration { return &o.History }, duration(time.Second)),
		field(Usage{"memory", "memory=256M", "the daemon's memory"}, func(o *s) *int64 { return &o.Memory }, size(LeastMemory, 1<<40)),
		field(Usage{"disk", "disk=1G", "the room for sessions"}, func(o *s) *int64 { return &o.Disk }, size(1<<10, 1<<44)),
		field(Usage{"retain", "retain=7d", "how long past/ keeps samples; 0 keeps none"}, func(o *s) *Retention { return &o.Retain }, retention()),
		field(Usage{"retain-bytes", "retain-bytes=1G", "the room for past/"}, func(o *s) *int64 { return &o.RetainBytes }, size(1<<20, 1<<44)),
	}}
}

// SettingsUsage describes the settings.
func SettingsUsage() []Usage { return settingsTable().usages() }

// With returns the settings after a set command, with every default filled in.
func (s Settings) With(words []string) (Settings, error) {
	given, err := settingsTable().assignments(words)
	if err != nil {
		return Settings{}, err
	}
	if err := settingsTable().apply(&s, given); err != nil {
		return Settings{}, err
	}
	s.JIT, s.Inline, s.History = cmp.Or(s.JIT, On), cmp.Or(s.Inline, On), cmp.Or(s.History, time.Hour)
	s.Memory, s.Disk = cmp.Or(s.Memory, 256<<20), cmp.Or(s.Disk, 1<<30)
	s.Retain, s.RetainBytes = cmp.Or(s.Retain, Retention(7*24*time.Hour)), cmp.Or(s.RetainBytes, 1<<30)
	return s, nil
}

// Assignments lists the settings.
func (s Settings) Assignments() []Assignment { return settingsTable().print(&s) }

// Package option parses the options of counters and the settings of the daemon. Each kind has one table, from which
// parsing, printing, help and the hints for typos all come.
package option

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
)

// Usage describes one option or setting.
type Usage struct{ Name, Syntax, Help string }

// Assignment is a key and its value. The value of a flag such as paused is "on".
type Assignment struct{ Key, Value string }

// entry is one row of a table of the keys of a T.
type entry[T any] struct {
	Usage
	parse func(into *T, value string) error // an empty value restores the default
	print func(from *T) string              // "" while unset
}

// field makes an entry of a member of T whose zero value means unset.
func field[T, V any](usage Usage, member func(*T) *V, values codec[V]) entry[T] {
	return entry[T]{
		Usage: usage,
		parse: func(into *T, value string) (err error) {
			var parsed V
			if value != "" {
				parsed, err = values.parse(value)
			}
			*member(into) = parsed
			return err
		},
		print: func(from *T) string { return values.print(*member(from)) },
	}
}

func (u Usage) isFlag() bool { return !strings.Contains(u.Syntax, "=") }

type table[T any] struct {
	noun    string
	entries []entry[T]
}

func (t table[T]) find(key string) (entry[T], bool) {
	i := slices.IndexFunc(t.entries, func(e entry[T]) bool { return e.Name == normalKey(key) })
	if i < 0 {
		return entry[T]{}, false
	}
	return t.entries[i], true
}

func normalKey(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key, "-")), "_", "-")
}

func (t table[T]) usages() []Usage {
	usages := make([]Usage, len(t.entries))
	for i, e := range t.entries {
		usages[i] = e.Usage
	}
	return usages
}

func (t table[T]) unknown(key string) error {
	var names []string
	for _, e := range t.entries {
		names = append(names, e.Name)
	}
	hint := refusal.DidYouMean(key, names)
	if hint == "" {
		hint = "; the " + t.noun + "s are " + strings.Join(names, ", ")
	}
	return refusal.New(refusal.Invalid, "unknown %s %q%s", t.noun, key, hint)
}

// assignments pairs keys with values. It puts together what spaces have split: "hz = 99", and "pid=1 2" from pidof.
func (t table[T]) assignments(words []string) ([]Assignment, error) {
	var list []Assignment
	for i := 0; i < len(words); i++ {
		key, value, assigned := strings.Cut(words[i], "=")
		if !assigned && i+1 < len(words) && strings.HasPrefix(words[i+1], "=") {
			i++
			value, assigned = words[i][1:], true
		}
		e, known := t.find(key)
		if !known && len(list) > 0 && list[len(list)-1].Key == "filter" && strings.IndexAny(words[i], "=!<>&|~") == 0 {
			return nil, refusal.New(refusal.Invalid, "a filter with spaces needs quotes, as in 'filter=fd == 1'")
		}
		if !known {
			return nil, t.unknown(key)
		}
		for assigned && i+1 < len(words) && t.continues(e, value, words[i+1]) {
			i++
			if value != "" {
				value += ","
			}
			value += words[i]
		}
		switch {
		case !assigned && !e.isFlag():
			return nil, refusal.New(refusal.Invalid, "%s needs a value, as in %s", e.Name, e.Syntax)
		case !assigned:
			value = "on"
		}
		given := Assignment{e.Name, strings.TrimSpace(value)}
		if slices.ContainsFunc(list, func(a Assignment) bool { return a.Key == given.Key && a != given }) {
			return nil, refusal.New(refusal.Invalid, "%s is given twice with different values; give it once, as %s", e.Name, e.Syntax)
		}
		list = append(list, given)
	}
	return list, nil
}

// continues reports whether the next word is more of a value, rather than another key.
func (t table[T]) continues(e entry[T], value, next string) bool {
	if _, isKey := t.find(next); isKey || next == "" || strings.Contains(next, "=") {
		return false
	}
	isNumber := next[0] >= '0' && next[0] <= '9'
	return value == "" || (strings.HasSuffix(e.Syntax, "LIST") && (isNumber || strings.HasSuffix(value, ",") || next[0] == ','))
}

func (t table[T]) apply(into *T, list []Assignment) error {
	for _, a := range list {
		e, _ := t.find(a.Key)
		if err := e.parse(into, a.Value); err != nil {
			return refusal.New(refusal.CauseOf(err), "%s=%s: %w", a.Key, a.Value, err)
		}
	}
	return nil
}

func (t table[T]) print(from *T) []Assignment {
	var list []Assignment
	for _, e := range t.entries {
		if value := e.print(from); value != "" {
			list = append(list, Assignment{e.Name, value})
		}
	}
	return list
}

package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector"
)

// export is the [export] table. Its url and headers are secrets, so no error here repeats a value.
type export struct {
	collector.Export
	at   keyPath
	keys map[string]keyPath
}

func exportKeys() []string {
	return []string{"url", "interval", "counters", "headers", "labels", "dialect"}
}

func (f *File) readExport(value any, at keyPath) error {
	list, ok := tables(value)
	if !ok || len(list) != 1 {
		return errors.New("export is one table; write [export], and its url on the next line")
	}
	f.export = &export{at: at, keys: map[string]keyPath{}}
	return f.each(list[0], keyPath{table: "export"}, f.export.readKey)
}

func (x *export) readKey(key string, value any, at keyPath) (err error) {
	x.keys[key] = at
	switch {
	case key == "url":
		x.URL, err = scalar(value)
	case key == "interval":
		x.Interval, err = scalar(value)
	case key == "dialect":
		x.Dialect, err = scalar(value)
	case key == "counters":
		var list string
		list, err = commaList(value)
		if x.Counters = strings.Fields(strings.ReplaceAll(list, ",", " ")); err == nil && len(x.Counters) == 0 {
			err = errors.New("it names none; leave the key out to export all, or the table to export nothing")
		}
	case key == "headers":
		x.Headers, err = pairs(value, `headers = { Authorization = "Bearer …" }`)
	case key == "labels":
		x.Labels, err = pairs(value, `labels = { region = "eu" }`)
	case key == "endpoint":
		return fmt.Errorf("unknown key %q; the receiver's address goes in url", at.key)
	case key != "counter" && isTopKey(key):
		return fmt.Errorf("%s is not a key of [export]; move it above the first table", at.key)
	case !plainKey.MatchString(key): // it may be a whole header in quotes
		return errors.New("unknown key; the keys here are " + strings.Join(exportKeys(), ", "))
	default:
		return unknownKey(at.key, exportKeys())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", at.key, err)
	}
	return nil
}

var plainKey = regexp.MustCompile(`^[-a-z]*$`)

// pairs reads a table of names and texts. TOML takes a name with dots for tables within tables, so those are joined.
func pairs(value any, example string) (map[string]string, error) {
	t, ok := value.(table)
	if !ok {
		return nil, errors.New("write a table, as in " + example)
	}
	all := map[string]string{}
	return all, flatten(all, "", t)
}

func flatten(into map[string]string, prefix string, t table) (err error) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		name := prefix + key
		if _, twice := into[name]; twice {
			return errors.New("a name is given twice, with quotes and without; keep one")
		}
		switch value := t[key].(type) {
		case table:
			err = flatten(into, name+".", value)
		case bool:
			into[name] = fmt.Sprint(value)
		case float64: // 1.10 would become 1.1
			err = errors.New("a value is a number with a point; put it in quotes")
		default:
			into[name], err = scalar(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keyOf finds the key that the collector's error starts with. Failing that, it is the whole table.
func (x *export) keyOf(refused error) keyPath {
	key, _, _ := strings.Cut(refused.Error(), ":")
	if at, ok := x.keys[key]; ok {
		return at
	}
	return x.at
}

var (
	counterLine = regexp.MustCompile(`(?i)^\s*\[+\s*counter`)
	exportLine  = regexp.MustCompile(`(?i)^[^#]*(export|headers?|url|endpoint|authorization)\W*[=.\]]`)
)

// mayEndInSecret reports whether the last of some lines that do not parse seems to belong to the export, however its
// table is misspelled or misplaced.
func mayEndInSecret(lines []string) (secret bool) {
	for _, text := range lines {
		if exportLine.MatchString(text) {
			secret = true
		} else if counterLine.MatchString(text) {
			secret = false
		}
	}
	return secret
}

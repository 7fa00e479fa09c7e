package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/collector"
)

const exportSample = `[export]
url = "https://collector:4318"
interval = "1m"
counters = ["default", "faults"]
dialect = "pyroscope"
headers = { X-Scope_OrgID = 12 }
labels = { "service.name" = "shop", canary = true }
`

func TestExportSpellings(t *testing.T) {
	want := collector.Export{
		URL: "https://collector:4318", Interval: "1m", Dialect: "pyroscope", Counters: []string{"default", "faults"},
		Headers: map[string]string{"X-Scope_OrgID": "12"}, Labels: map[string]string{"service.name": "shop", "canary": "true"},
	}
	for name, text := range map[string]string{
		"clean":          exportSample,
		"after counters": sample + exportSample,
		"windows":        "\ufeff" + strings.ReplaceAll(exportSample, "\n", "\r\n"),
		"case":           strings.NewReplacer("export", "Export", "url", "URL").Replace(exportSample),
		"as counters":    strings.Replace(exportSample, "[export]", "[[export]]", 1),
		"one string":     strings.Replace(exportSample, `["default", "faults"]`, `"default, faults"`, 1),
		"bare dots":      strings.Replace(exportSample, `"service.name"`, "service.name", 1),
		"subtables":      strings.NewReplacer("headers = {", "[export.headers]\n", "labels = {", "[export.labels]\n", "}", "", ", canary", "\ncanary").Replace(exportSample),
	} {
		f, err := Read("c.toml", strings.NewReader(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, f.export.Export); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestExportErrorsHaveTheirLineAndNoSecret(t *testing.T) {
	const start, hidden = "[export]\nurl = 'http://c'\n", ": not valid TOML at column"
	for text, want := range map[string]string{
		"export = 'http://me:hunter@c'":                      ":1: export is one table",
		"url = 'http://me:hunter@c'":                         ":1: url belongs to the export",
		"[exprot]\nurl = 'hunter'":                           `:1: unknown key "exprot"; did you mean export?`,
		"[export]\nendpoint = 'hunter'":                      `:2: unknown key "endpoint"; the receiver's address goes in url`,
		start + "header = 'hunter'":                          `:3: unknown key "header"; did you mean headers?`,
		start + "'Authorization: hunter' = ''":               ":3: unknown key; the keys here are url,",
		start + "history = '1h'":                             ":3: history is not a key of [export]; move it above",
		start + "counters = []":                              ":3: counters: it names none",
		start + "headers = 'Authorization=hunter'":           ":3: headers: write a table",
		start + "headers = ['Authorization: hunter']":        ":3: headers: write a table",
		start + "\n[export.headers]\nA = ['hunter']":         ":4: headers: write one",
		start + "labels = { version = 1.10 }":                ":3: labels: a value is a number with a point",
		start + "labels = { a.b = 'x', 'a.b' = 'y' }":        ":3: labels: a name is given twice",
		start + "url = 'hunter'":                             ":3: Key 'export.url' has already been defined",
		start + "headers = { A = hunter }":                   ":3" + hidden,
		start + "[export.headers]\nA = hunter":               ":4" + hidden,
		start + "[export.headers]\nA = 99999999999999999999": ":4" + hidden,
		"[exprot.headers]\nA = hunter":                       ":2" + hidden,
		"[[counter]]\nheaders.A = hunter":                    ":2" + hidden,
		"[[counter]]\nheaders.A = 'hunter'":                  ":2: headers is not an option of a counter; put it under [export]",
		start + "[[counter]]\nname = faults":                 `:4: expected value but found "faults"`,
		"# [export]\njit = on":                               `:2: expected value but found "on"`,
	} {
		_, err := Read("c.toml", strings.NewReader(text))
		if err == nil || !strings.HasPrefix(err.Error(), "c.toml"+want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

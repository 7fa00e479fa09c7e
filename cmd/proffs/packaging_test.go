package main

// The files in packaging/ against the program that they describe.

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/testdata/need"
)

func packagedFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("packaging/" + name)
	Must(t, err)
	return string(text)
}

func TestManPageHasEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	mandoc := need.Program(t, "mandoc")
	StartChild(t, exec.Command(mandoc, "-T", "lint", "-W", "warning", "packaging/proffs.1")).Wait()
	typeset, err := exec.Command(mandoc, "-T", "ascii", "packaging/proffs.1").Output()
	Must(t, err)
	typeset = regexp.MustCompile(".\b").ReplaceAll(typeset, nil)

	// Each command has a line in the synopsis. Its flags are the tags under its subheading.
	synopsis, tag := regexp.MustCompile(`^ {7}proffs (\w+)`), regexp.MustCompile(`^ {7}((-\w, )?--[\w-]+( [a-z=]+)?)`)
	got, heading := map[string][]string{}, ""
	for line := range bytes.Lines(typeset) {
		if text := string(bytes.TrimSpace(line)); text != "" && !bytes.HasPrefix(line, []byte("    ")) {
			heading = text
		} else if m := synopsis.FindSubmatch(line); m != nil && heading == "SYNOPSIS" {
			got[string(m[1])] = nil
		} else if m := tag.FindSubmatch(line); m != nil {
			got[heading] = append(got[heading], string(m[1]))
			slices.Sort(got[heading])
		}
	}

	root := rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	want := map[string][]string{}
	for _, command := range root.Commands() {
		var flags []string
		command.Flags().VisitAll(func(f *pflag.Flag) {
			argument, _ := pflag.UnquoteUsage(f)
			tag := strings.TrimSpace("--" + f.Name + " " + strings.ToLower(argument))
			if f.Shorthand != "" {
				tag = "-" + f.Shorthand + ", " + tag
			}
			if !f.Hidden {
				flags = append(flags, tag)
			}
		})
		want[command.Name()] = slices.Sorted(slices.Values(flags))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-program +page:\n%s", diff)
	}
}

func TestPackagedConfig(t *testing.T) {
	t.Parallel()
	if !InOwnNamespace(t) {
		return
	}
	// stateWith mounts, paused so that nothing is exported, and returns the state as commands and the settings.
	stateWith := func(config string) string {
		return ShellInNamespace(t, `
			printf %s "$1" > config
			proffs mount --paused --session-dir sessions ${1:+--config config} prof
			cat prof/ctl
			grep -E "^($2) " prof/status
			umount prof`, config, strings.Join(settingNames(), "|"))
	}
	switchedOn := func(text string) string { return regexp.MustCompile(`(?m)^#(\S)`).ReplaceAllString(text, "$1") }
	shipped, builtIn := packagedFile(t, "proffs.toml"), stateWith("")
	defaults, _, _ := strings.Cut(shipped, "# The rest are examples.")

	if got := stateWith(shipped); got != builtIn {
		t.Errorf("as shipped it gives\n%swant\n%s", got, builtIn)
	}
	if got := stateWith(switchedOn(defaults)); got != builtIn {
		t.Errorf("what it calls the defaults gives\n%swant\n%s", got, builtIn)
	}
	for _, name := range settingNames() {
		if !strings.Contains(defaults, "\n#"+name+" = ") {
			t.Errorf("it lacks the setting %s", name)
		}
	}
	// The group must exist, and the receiver must be none but ours.
	ours := strings.NewReplacer(`"profilers"`, `"root"`, "http://127.0.0.1:4318", idleReceiver(t))
	if got := stateWith(ours.Replace(switchedOn(shipped))); !strings.Contains(got, "hz=49") || !strings.Contains(got, "major-faults") {
		t.Errorf("with every line on it gives\n%s", got)
	}
}

func idleReceiver(t *testing.T) (url string) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.URL
}

func settingNames() (names []string) {
	for _, setting := range collector.Settings() {
		names = append(names, setting.Name)
	}
	return names
}

func TestPackageVersionsAreInOrder(t *testing.T) {
	t.Parallel()
	dpkg, older := need.Program(t, "dpkg"), "0"
	for _, v := range []struct{ described, want string }{
		{"1234567", "0.0.0+19700102000000.1234567"},
		{"d22b159-dirty", "0.0.0+19700102000000.d22b159.dirty"},
		{"devel", "0.0.0+19700102000000.devel"},
		{"v1", "1"},
		{"v1.2.0-rc.1", "1.2.0~rc.1"},
		{"v1.2.0-rc.1-2-g1a2b3c4", "1.2.0~rc.1+2.g1a2b3c4"},
		{"v1.2.0", "1.2.0"},
		{"v1.2.0-9-gffffff0", "1.2.0+9.gffffff0"},
		{"v1.2.0-10-g0000001-dirty", "1.2.0+10.g0000001.dirty"},
		{"1.10.0+acme", "1.10.0+acme"},
	} {
		cmd := exec.Command("packaging/version.sh", v.described)
		cmd.Env = append(os.Environ(), "SOURCE_DATE_EPOCH=86400")
		got, err := cmd.Output()
		if err != nil || string(got) != v.want+"\n" {
			t.Errorf("%s gives %q, %v; want %s", v.described, got, err, v.want)
		}
		StartChild(t, exec.Command(dpkg, "--compare-versions", older, "lt", v.want)).Wait()
		older = v.want
	}
}

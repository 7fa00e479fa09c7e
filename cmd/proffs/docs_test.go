package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

const repository = "../.."

// eachPage runs a subtest for the README and for each page under docs.
func eachPage(t *testing.T, test func(t *testing.T, file, text string)) {
	pages, err := filepath.Glob(repository + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for _, file := range append(pages, repository+"/README.md") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			Must(t, err)
			test(t, file, string(text))
		})
	}
}

// TestManual runs each page's examples, and looks for the output that it shows. For one page: go test -run Manual/recipes
func TestManual(t *testing.T) {
	t.Parallel()
	box := newSandbox(t)
	eachPage(t, func(t *testing.T, _, text string) {
		blocks, err := blocksOf(text)
		Must(t, err)
		script := scriptOf(blocks)
		if script == "" {
			return
		}
		t.Parallel()
		for _, tool := range regexp.MustCompile(`\$PROFFS_TEST_TOOLS/([\w.-]+)`).FindAllStringSubmatch(script, -1) {
			_, err := os.Stat(filepath.Join(need.ToolsDir(), tool[1]))
			need.That(t, err == nil, tool[1])
		}
		output := box.output(t, `trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2; cat /prof/error >&2 || true' ERR; `+script)
		if t.Failed() {
			return
		}
		t.Log(output)
		for _, line := range unprinted(blocks, output) {
			t.Errorf("shown, but not printed: %s", line)
		}
	})
}

func TestEveryExampleIsTested(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) { Must(t, checkMarks(text)) })
}

func TestUntestedExamplesAreRefused(t *testing.T) {
	for _, page := range []string{
		"text\n\n    proffs version\n", "```\nls\n```", "```sh\nls\n```", "```bash\nls\n```", "```sh test\nls\n",
		"```text\nsudo proffs mount /prof\n```", "```sh by=TestNothing\nls\n```", "```sh by=.ci/run\nmake nothing\n```",
		"```sh figures\nls\n```", "```sh figures\nmake nothing\n```", "```sh figures\ngo test ./cmd/proffs -run 'Manual|Absentee'\n```",
	} {
		if checkMarks(page) == nil {
			t.Errorf("%q passes", page)
		}
	}
}

func checkMarks(page string) error {
	blocks, err := blocksOf(page)
	for _, b := range blocks {
		if fault := checkMark(b); fault != nil {
			err = errors.Join(err, fmt.Errorf("line %d: %w", b.line, fault))
		}
	}
	return err
}

func checkMark(b block) error {
	if runner, ok := strings.CutPrefix(b.mark, "sh by="); ok {
		return checkRunner(runner, b.lines)
	}
	switch b.mark {
	case "sh test", "output", "console", "toml":
		return nil
	case "sh figures":
		var err error
		for _, line := range b.lines {
			err = errors.Join(err, checkMeasurement(line))
		}
		return err
	case "text", "yaml":
		command := regexp.MustCompile(`^\s*(\$|sudo|proffs|cat|echo|head|tail|grep|make|go|java|node) `)
		if i := slices.IndexFunc(b.lines, command.MatchString); i >= 0 {
			return fmt.Errorf("%q is a command; mark its block `sh test`", b.lines[i])
		}
		return nil
	}
	return fmt.Errorf("no test knows the mark %q; page_test.go lists the marks", b.mark)
}

// checkRunner checks that a test of this package exists, or that a script has the commands.
func checkRunner(runner string, commands []string) error {
	if strings.HasPrefix(runner, "Test") {
		return hasFunc("cmd/proffs", runner+`\(`)
	}
	script, err := os.ReadFile(filepath.Join(repository, runner))
	for _, line := range commands {
		if command, _, _ := strings.Cut(line, "#"); !strings.Contains(string(script), strings.TrimSpace(command)+"\n") {
			err = errors.Join(err, fmt.Errorf("%s does not run %q", runner, line))
		}
	}
	return err
}

// checkMeasurement checks that a `make` names a target, and a `go test` its tests or benchmarks.
func checkMeasurement(command string) error {
	if target, ok := strings.CutPrefix(command, "make "); ok {
		rules, err := os.ReadFile(repository + "/Makefile")
		if err == nil && !strings.Contains(string(rules), "\n"+target+":") {
			err = fmt.Errorf("the Makefile has no target %s", target)
		}
		return err
	}
	words := strings.Fields(strings.ReplaceAll(command, "'", ""))
	dir := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "./") })
	if !strings.Contains(command, "go test ") || dir < 0 {
		return fmt.Errorf("%q is neither `make TARGET` nor `go test ./PACKAGE`", command)
	}
	var err error
	for i, flag := range words[:len(words)-1] {
		if kind, ok := map[string]string{"-run": "Test", "-bench": "Benchmark"}[flag]; ok && words[i+1] != "^$" {
			for name := range strings.SplitSeq(words[i+1], "|") {
				name, _, _ = strings.Cut(strings.TrimPrefix(strings.Trim(name, "^$"), kind), "/")
				err = errors.Join(err, hasFunc(words[dir], kind+`\w*`+name))
			}
		}
	}
	return err
}

func hasFunc(dir, pattern string) error {
	declared, err := regexp.Compile(`(?m)^func ` + pattern)
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(repository, dir, "*_test.go"))
	if err != nil {
		return err
	}
	for _, file := range files {
		if source, err := os.ReadFile(file); err != nil || declared.Match(source) {
			return err
		}
	}
	return fmt.Errorf("%s has no function %s", dir, pattern)
}

func TestLinksLeadSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	readme, err := os.ReadFile(repository + "/README.md")
	Must(t, err)
	eachPage(t, func(t *testing.T, file, text string) {
		if name := filepath.Base(file); name != "README.md" && !strings.Contains(string(readme), "(docs/"+name+")") {
			t.Error("the README does not link to it")
		}
		for _, link := range links.FindAllStringSubmatch(text, -1) {
			target := file
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(file), link[1])
			}
			content, err := os.ReadFile(target)
			if err != nil || link[2] != "" && !slices.Contains(anchors(string(content)), link[2]) {
				t.Errorf("%s leads nowhere", link[0][1:])
			}
		}
	})
}

// anchors returns what GitHub calls a page's headings.
func anchors(page string) []string {
	punctuation := regexp.MustCompile(`[^\w -]`)
	var names []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

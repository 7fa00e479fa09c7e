package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestManual runs each page's blocks that are marked "sh test", in order, as one script.
func TestManual(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	Must(t, err)
	box := newSandbox(t)
	tested := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		Must(t, err)
		script := testedBlocks(string(text))
		if strings.TrimSpace(script) == "" {
			continue
		}
		tested++
		t.Run(filepath.Base(page), func(t *testing.T) {
			box.run(t, `trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2; cat /prof/error >&2 || true' ERR; `+script)
		})
	}
	if tested == 0 {
		t.Error("no page has a block marked `sh test`")
	}
}

// testedBlocks blanks all but the marked blocks, so that a script's line numbers are its page's.
func testedBlocks(page string) string {
	var script strings.Builder
	inside, indent := false, ""
	for line := range strings.Lines(page) {
		switch fence := strings.TrimSpace(line); {
		case fence == "```sh test":
			inside, indent, line = true, line[:strings.Index(line, "`")], "\n"
		case !inside || fence == "```":
			inside, line = false, "\n"
		}
		script.WriteString(strings.TrimPrefix(line, indent))
	}
	return script.String()
}

func TestOnlyMarkedBlocksRun(t *testing.T) {
	page := "text\n```sh\nno\n```\n```sh test\none\n```\n- item\n  ```sh test\n  two\n    three\n  ```\nend\n"
	if got, want := testedBlocks(page), "\n\n\n\n\none\n\n\n\ntwo\n  three\n\n\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

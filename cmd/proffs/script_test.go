package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestScripts runs testdata/script/*.sh. For one of them: go test -run Scripts/opening
func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("../../testdata/script/*.sh")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	box := newSandbox(t)
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".sh"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(script)
			Must(t, err)
			box.run(t, ". testdata/script/lib/checks.sh; "+string(text)) // on one line, to keep the script's numbers
		})
	}
}

package need

import (
	"os"
	"path/filepath"
	"testing"
)

// Dotnets returns the versions of .NET to test: the oldest and the newest, and for `make test-all` the one between.
func Dotnets() []string {
	if os.Getenv("PROFFS_TEST_ALL") != "" {
		return []string{"8", "9", "10"}
	}
	return []string{"8", "10"}
}

// Dotnet returns the path of a version's dotnet. That of 8 has the SDK too.
func Dotnet(t testing.TB, version string) string {
	t.Helper()
	return Program(t, filepath.Join(ToolsDir(), "dotnet-"+version, "lib/dotnet/dotnet"))
}

package need

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// CompileCSharp builds a program and its PDB with the SDK of .NET 8, for a framework such as Microsoft.NETCore.App. Later
// runtimes run it too.
func CompileCSharp(dotnet, assembly, framework string, sources ...string) error {
	compilers, _ := filepath.Glob(filepath.Dir(dotnet) + "/sdk/*/Roslyn/bincore/csc.dll")
	references, _ := filepath.Glob(filepath.Dir(dotnet) + "/packs/*.App.Ref/*/ref/net8.0/*.dll")
	args := append(compilers, "-nologo", "-optimize", "-unsafe", "-debug:portable", "-out:"+assembly, "-r:"+strings.Join(references, ","))
	cmd := exec.Command(dotnet, append(args, sources...)...)
	cmd.Env = append(os.Environ(), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("csc: %w\n%s", err, output)
	}
	config := fmt.Sprintf(`{"runtimeOptions": {"rollForward": "LatestMajor", "framework": {"name": %q, "version": "8.0.0"},
		"configProperties": {"System.Globalization.Invariant": true}}}`, framework)
	return os.WriteFile(strings.TrimSuffix(assembly, ".dll")+".runtimeconfig.json", []byte(config), 0o644)
}

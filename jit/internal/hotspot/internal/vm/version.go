package vm

import (
	"fmt"

	"github.com/proffs/proffs/jit/internal/remote"
)

// NewestTested is the latest JDK that the tests run.
const NewestTested = 25

// Version is that of a JDK.
type Version struct{ Major, Minor, Update int }

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Update) }

// Tested reports whether the tests run this JDK. Any other is checked against itself when it is opened.
func (v Version) Tested() bool {
	return v.Major == 8 || v.Major == 11 || v.Major == 17 || 20 <= v.Major && v.Major <= NewestTested
}

// VersionError is a JVM whose private formats are not the known ones.
type VersionError struct {
	Version Version
	Cause   error
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("HotSpot %s is not supported, as %v", e.Version, e.Cause)
}

func readVersion(t *tables, p *remote.PageCache) Version {
	part := func(name string) int {
		return int(int32(p.Word(t.static("Abstract_VM_Version::_vm_" + name + "_version"))))
	}
	if t.has("Abstract_VM_Version::_vm_security_version") {
		return Version{part("major"), part("minor"), part("security")}
	}
	// Until JDK 9 HotSpot had versions of its own: 25.472 is that of JDK 8u472.
	const ofJDK8 = 25
	if part("major") == ofJDK8 {
		return Version{8, 0, part("minor")}
	}
	return Version{7, 0, 0}
}

// Package access decides who controls a mount, and bounds what each user can make the daemon hold and do.
package access

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
)

// Caller is what the kernel says of a request's sender. PID is a thread's id, or 0 outside our PID namespace.
type Caller struct {
	UID, GID uint32
	PID      int32
}

// User is a caller with its rights.
type User struct {
	Caller
	Controls bool // may write commands, and sees everything
	// Lease is the memory of the request in hand; nil outside an open, and where there is no limit.
	Lease *collector.Lease
}

// Owns reports whether the user may see a process. A private one, such as a setuid program, is no ordinary user's.
func (u User) Owns(uid uint32, private bool) bool { return u.Controls || uid == u.UID && !private }

// Controllers is the users who control a mount. The zero value is root alone.
type Controllers struct {
	uids []uint32
	gids []uint32
}

// NewControllers returns root, this process's user, the one who ran sudo, and the members of group, if it is not "".
func NewControllers(group string) (Controllers, error) {
	c := Controllers{uids: []uint32{uint32(os.Geteuid())}}
	if uid, ok := parseID(os.Getenv("SUDO_UID")); ok {
		c.uids = append(c.uids, uid)
	}
	if group == "" {
		return c, nil
	}
	gid, ok := parseID(group)
	if !ok {
		found, err := user.LookupGroup(group)
		if err != nil {
			return Controllers{}, refusal.New(refusal.NotFound, "%w; create it with groupadd, or give its number", err)
		}
		if gid, ok = parseID(found.Gid); !ok {
			return Controllers{}, refusal.New(refusal.Invalid, "group %q has the id %q; give its number", group, found.Gid)
		}
	}
	c.gids = []uint32{gid}
	return c, nil
}

func parseID(s string) (uint32, bool) {
	id, err := strconv.ParseUint(s, 10, 32)
	return uint32(id), err == nil
}

// Identify gives a caller its rights.
func (c Controllers) Identify(caller Caller) User {
	controls := caller.UID == 0 || slices.Contains(c.uids, caller.UID) ||
		slices.ContainsFunc(c.gids, func(gid uint32) bool { return inGroup(caller, gid) })
	return User{Caller: caller, Controls: controls}
}

// inGroup reads /proc, since a request carries only the primary group.
func inGroup(caller Caller, gid uint32) bool {
	if caller.GID == gid {
		return true
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", caller.PID))
	if err != nil {
		return false
	}
	var sameUser, member bool
	for line := range strings.Lines(string(status)) {
		switch key, values, _ := strings.Cut(line, ":"); key {
		case "Uid": // real, effective, saved, filesystem; a mismatch means that the id is another process's by now
			ids := strings.Fields(values)
			sameUser = len(ids) == 4 && ids[3] == fmt.Sprint(caller.UID)
		case "Groups":
			member = slices.Contains(strings.Fields(values), fmt.Sprint(gid))
		}
	}
	return sameUser && member
}

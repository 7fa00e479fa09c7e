package main

// No user learns names from a file that they could not read, whoever else has run the program.

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// secretProgram returns a stripped program that spins in secret_work, and its debug file.
func secretProgram(t *testing.T) (program, debug string) {
	t.Helper()
	program, debug = buildShared(t, "owned.c", "-g", "-DWORK=secret_work", "-Wl,--build-id=0x"+claimedID), OpenDir(t)+"/debug"
	toolOutput(t, "objcopy", "--only-keep-debug", program, debug)
	toolOutput(t, "strip", program)
	return program, debug
}

// users is a mount on which several users run programs.
type users struct {
	*Mount
	launcher *launcher
}

func mountForUsers(t *testing.T, setup Setup) users {
	t.Helper()
	l := startLauncher(t)
	setup.PIDs, setup.Options = []int{l.PID}, "hz = 999"
	return users{MountWith(t, setup), l}
}

// run runs owned.c as a user, and has it stay until the daemon knows whose it is. The wrapper may be "".
func (u users) run(uid int, wrapper, program string) {
	u.t.Helper()
	fifo := OpenDir(u.t) + "/go"
	toolOutput(u.t, "mkfifo", "-m666", fifo)
	u.launcher.run(0, `%s setpriv --reuid=%d --regid=%[2]d --clear-groups sh -c '"$0" 60 stay <>"$2" | { read -r _; cat "$1"; echo >"$2"; }' %s %s %s`,
		wrapper, uid, program, u.Path("samples"), fifo)
}

// wantSecret checks whether a user finds the secret name in any report of their own samples.
func (u users) wantSecret(uid int, want bool) {
	u.t.Helper()
	u.Ctl("save settled replace") // which waits for late names
	got := shellAs(u.t, u.Mount, uid, nil, `cd process/owned; cat methods lines stacks method/*/asm`)
	if strings.Contains(got, "secret_work") != want || samplesOf(u.t, u.Mount, uid, "process/owned") == 0 {
		u.t.Errorf("user %d: want the name %v, got:\n%s", uid, want, got)
	}
}

func TestAClosedDebugDirectoryNamesOnlyItsReadersSamples(t *testing.T) {
	t.Parallel()
	program, debug := secretProgram(t)
	for name, order := range map[string][]int{"root first": {0, uidAlice, uidBob}, "root last": {uidBob, uidAlice, 0}} {
		t.Run(name, func(t *testing.T) {
			dir := OpenDir(t)
			toolOutput(t, "install", "-D", "-m400", fmt.Sprint("-o", uidBob), debug, claimedDebugFile(dir))
			u := mountForUsers(t, Setup{Config: fmt.Sprintf("debug_dirs = [%q]", dir)})
			for _, uid := range order {
				u.run(uid, "", program)
			}
			u.wantSecret(uidAlice, false)
			u.wantSecret(uidBob, true)
			methods := u.Rows("image/owned/methods")
			wantNear(t, methods, "root's and bob's runs", Share(methods, "secret_work"), 67, 15)

			// As the note advises.
			Must(t, os.Chmod(claimedDebugFile(dir), 0o644))
			Eventually(t, "alice's samples are named", func() bool { return Share(u.Rows("image/owned/methods"), "secret_work") > 85 })
			u.wantSecret(uidAlice, true)
		})
	}
}

func TestAClosedDebugFileThatComesLate(t *testing.T) {
	t.Parallel()
	program, debug := secretProgram(t)
	dir := OpenDir(t)
	u := mountForUsers(t, Setup{Config: fmt.Sprintf("debug_dirs = [%q]", dir)})
	u.run(uidAlice, "", program)
	u.run(0, "", program)
	toolOutput(t, "install", "-D", "-m600", debug, claimedDebugFile(dir))
	Eventually(t, "root's new runs are named", func() bool {
		u.run(0, "", program)
		return Share(u.Rows("methods"), "secret_work") > 0
	})
	u.wantSecret(uidAlice, false)
}

func TestAForgedCopyLearnsNoNames(t *testing.T) {
	t.Parallel()
	program, forged := buildShared(t, "owned.c", "-DWORK=secret_work", "-Wl,--build-id=0x"+claimedID),
		buildShared(t, "owned.c", "-DWORK=forged_work", "-Wl,--build-id=0x"+claimedID)
	Must(t, os.Chmod(program, 0o700))
	u := mountForUsers(t, Setup{})
	u.run(0, "", program)
	u.run(uidAlice, fmt.Sprintf(`unshare --mount sh -ec 'mount --bind %s %s; exec "$@"' sh`, forged, program), program)
	u.wantSecret(uidAlice, false)
}

func TestAClosedDwzFileInADebugDirectory(t *testing.T) {
	t.Parallel()
	program, dir := buildShared(t, "owned.c", "-g", "-DWORK=secret_work"), OpenDir(t)
	// dwz moves the function's name, which is then nowhere else.
	toolOutput(t, "cp", program, dir+"/twin")
	toolOutput(t, "dwz", "-m", dir+"/common.debug", program, dir+"/twin")
	toolOutput(t, "objcopy", "-N", "secret_work", program)
	Must(t, os.Chmod(dir+"/common.debug", 0o600))
	u := mountForUsers(t, Setup{Config: fmt.Sprintf("debug_dirs = [%q]", dir)})
	u.run(0, "", program)
	u.run(uidAlice, "", program)
	u.wantSecret(uidAlice, false)
	u.wantSecret(0, true)
}

func TestDebuginfodsCacheNamesOnlyWhatAUserCouldFetch(t *testing.T) {
	t.Parallel()
	program, debug := secretProgram(t)
	for name, c := range map[string]struct{ cached, needsPassword, served bool }{
		"cached, and no longer served": {cached: true},
		"served with a password":       {needsPassword: true, served: true},
		"cached, and served to all":    {cached: true, served: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, _, hasPassword := r.BasicAuth(); !c.served || hasPassword != c.needsPassword || !strings.Contains(r.URL.Path, claimedID) {
					http.NotFound(w, r)
					return
				}
				http.ServeFile(w, r, debug)
			}))
			t.Cleanup(server.Close)
			url, cache := server.URL, t.TempDir()
			if c.needsPassword {
				url = strings.Replace(url, "//", "//root:word@", 1)
			}
			if c.cached {
				toolOutput(t, "install", "-D", "-m400", debug, cache+"/"+claimedID+"/debuginfo")
			}
			u := mountForUsers(t, Setup{Env: []string{"DEBUGINFOD_URLS=" + url, "DEBUGINFOD_CACHE_PATH=" + cache}})
			u.run(0, "", program)
			u.wantSecret(0, true)
			u.run(uidAlice, "", program)
			u.wantSecret(uidAlice, c.served && !c.needsPassword)
		})
	}
}

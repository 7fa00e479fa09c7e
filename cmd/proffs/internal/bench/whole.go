package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// rootFrame matches the frames that show a stack to be whole, whichever profiler took it. It has more than the
// outermost ones, so a stack that perf ends just short of a stripped _start still counts. musl's clone has no
// name, so worker, the thread's function in bare.c, stands for it.
var rootFrame = regexp.MustCompile(`^(main|worker|_start|_dl_start|_dl_start_user|(__)?libc_start_\w+|start_thread|(__GI_)?_*clone3?|` +
	`runtime\.(goexit|mstart|rt0_go|schedule))(\.abi0|@.*)?$`)

// program is a workload of the scenario whole.
type program struct {
	name   string
	hz     int
	script string // profiled
	load   string // not profiled: a client, which then stops the server
}

// wholeStacks has proffs and perf sample the same run of each program.
func wholeStacks(b *bench) {
	b.row("\tproffs\tperf\tproffs marks as truncated")
	for _, prepare := range []func() program{b.postgres, b.redis, b.openssl, b.goBuild, b.musl} {
		p := prepare()
		j := pausedJob(p.script)
		if p.load != "" {
			j.control = pausedJob(p.load)
		}
		d := b.mount(defaultCounter(fmt.Sprint("hz = ", p.hz), "pid = "+j.pid()))
		theirs := "-"
		if b.withPerf {
			perfRecord(j, nil, "-F", strconv.Itoa(p.hz), "-m", "8M", "-z", "-o", b.perfData())
			theirs = b.perfWholeStacks().String()
		} else {
			j.run()
		}
		b.row("%s\t%s\t%s\t%.2f%%", p.name, d.wholeStacks(), theirs, 100*d.statusNumber("truncated")/d.statusNumber("samples"))
		d.unmount()
	}
}

type stackCount struct{ whole, all int }

func (c *stackCount) add(samples int, whole bool) {
	c.all += samples
	if whole {
		c.whole += samples
	}
}

func (c stackCount) String() string {
	return fmt.Sprintf("%.2f%% of %d", 100*float64(c.whole)/float64(c.all), c.all)
}

func (d *daemon) wholeStacks() (count stackCount) {
	for line := range strings.Lines(d.read("stacks")) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		rooted := false
		for frame := range strings.SplitSeq(line[:space], ";") {
			rooted = rooted || rootFrame.MatchString(frame)
		}
		count.add(must(strconv.Atoi(strings.TrimSpace(line[space:]))), rooted && !strings.HasPrefix(line, "[truncated]"))
	}
	return count
}

// perfWholeStacks reads perf's recording, and removes it.
func (b *bench) perfWholeStacks() (count stackCount) {
	script := report{perf: []string{"script", "-F", "comm,ip,sym"}}
	b.startReport(nil, script.perfCommand(b.perfData())...).wait()
	output := must(os.Open(b.reportFile()))
	defer output.Close()
	// A sample is its command, a line of address and name for each frame, and an empty line.
	lines, rooted := bufio.NewScanner(output), false
	for lines.Scan() {
		if fields := strings.Fields(lines.Text()); len(fields) == 0 {
			count.add(1, rooted)
			rooted = false
		} else if len(fields) > 1 && rootFrame.MatchString(fields[1]) {
			rooted = true
		}
	}
	check(lines.Err())
	check(os.Remove(b.reportFile()))
	check(os.Remove(b.perfData()))
	return count
}

// seconds is how long a client or a speed test runs.
func (b *bench) seconds() int { return scaled(b, 15) }

// asNobody is for PostgreSQL, which refuses to run as root.
const asNobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups "

// initPostgres makes a database, and returns its directory and that of the programs.
func (b *bench) initPostgres(name string) (bin, dir string) {
	found := must(filepath.Glob("/usr/lib/postgresql/*/bin/postgres"))
	if len(found) == 0 {
		check(fmt.Errorf("PostgreSQL is not installed; `make bench` installs it"))
	}
	bin, dir = filepath.Dir(found[0]), filepath.Join(b.dir, name)
	check(os.Chmod(b.dir, 0o711))
	run("install", "-d", "-o", "nobody", dir)
	run("sh", "-c", asNobody+bin+"/initdb --no-sync -U bench "+dir)
	return bin, dir
}

func (b *bench) postgres() program {
	bin, dir := b.initPostgres("postgres")
	return program{
		name: "PostgreSQL under pgbench", hz: comparedHz,
		script: fmt.Sprintf("exec %s%s/postgres -D %s -k %[3]s -c listen_addresses= -c fsync=off", asNobody, bin, dir),
		load: fmt.Sprintf(`export PATH=%s:$PATH PGHOST=%s PGUSER=bench PGDATABASE=postgres
			for try in $(seq 100); do pg_isready && break; sleep 0.1; done
			pgbench -i && pgbench -c 4 -T %d && kill $(head -1 $PGHOST/postmaster.pid)`, bin, dir, b.seconds()),
	}
}

func (b *bench) redis() program {
	socket := filepath.Join(b.dir, "redis.sock")
	return program{
		name: "Redis under redis-benchmark", hz: comparedHz,
		script: fmt.Sprintf("exec redis-server --port 0 --unixsocket %s --save '' --dir %s", socket, b.dir),
		load: fmt.Sprintf(`for try in $(seq 100); do redis-cli -s %s ping && break; sleep 0.1; done
			redis-benchmark -s %[1]s -q -n %d && redis-cli -s %[1]s shutdown`, socket, scaled(b, 50000)),
	}
}

func (b *bench) openssl() program {
	return program{
		name: "openssl speed", hz: comparedHz,
		script: fmt.Sprintf("exec openssl speed -seconds %d -bytes 8192 -evp aes-256-gcm sha256 aes-128-cbc rsa2048", max(b.seconds()/5, 1)),
	}
}

// goBuild is sampled less often, as it takes minutes of CPU time.
func (b *bench) goBuild() program {
	packages := "std"
	if b.short {
		packages = "unicode"
	}
	return program{
		name: "go build " + packages, hz: 199,
		script: fmt.Sprintf("GOCACHE=%s CGO_ENABLED=0 exec go build %s", filepath.Join(b.dir, "go-cache"), packages),
	}
}

// musl spends its time in the C library, in the main thread and in another.
func (b *bench) musl() program {
	binary := filepath.Join(b.dir, "bare")
	run("musl-gcc", "-O2", "-o", binary, workloads+"native/bare.c")
	return program{
		name: "a musl program", hz: comparedHz,
		script: strings.Repeat(fmt.Sprintf("%s libc && %[1]s thread && ", binary), scaled(b, 30)) + "true",
	}
}

#!/bin/bash
# arm64-native.sh GUEST [CHECK...] profiles native code on arm64. It builds Go programs and those of clang here, and then
# runs itself in the guest, which has GCC. $PROFFS_TEST_BINARY is the proffs for arm64.
set -euo pipefail
testdata=$(realpath "$(dirname "$0")/..")
native=$testdata/workloads/native

if [[ $1 != --inside ]]; then
	built=$(mktemp -d)
	trap 'rm -rf "$built"' EXIT
	cross=(clang --target=aarch64-linux-gnu -fuse-ld=lld -O2 -g -Wno-unknown-attributes -Wno-unused-command-line-argument)
	"${cross[@]}" -mbranch-protection=standard -Wl,-z,max-page-size=65536 "$native/shares.c" -o "$built/shares"
	"${cross[@]}" -DLIBRARY -shared -fPIC "$native/plt.c" -o "$built/libempty.so"
	"${cross[@]}" "$native/plt.c" -L"$built" -lempty -Wl,-rpath,"$built" -o "$built/plt"
	"${cross[@]}" "$native/detours.c" -o "$built/detours"
	"${cross[@]}" "$native/bare.c" -o "$built/bare"
	"${cross[@]}" --target=thumbv7a-linux-gnueabi -fomit-frame-pointer -nostdlib -static "$native/arm32.c" -o "$built/arm32"
	for program in goshares goswitch; do GOARCH=arm64 CGO_ENABLED=0 go -C "$native/$program" build -ldflags=-s -o "$built" .; done
	GOARCH=arm64 CGO_ENABLED=1 CC="${cross[*]}" go -C "$native/gocgo" build -o "$built" .
	"$testdata/../.ci/guest/run" -n 2 -c "$built" "$1" "$testdata/guest/arm64-native.sh" --inside "$built" "${@:2}"
	exit
fi

. "$testdata/script/lib/checks.sh"
cd "$2"
shift 2

# profile [FLAG...] -- COMMAND... leaves the stacks in the file stacks.folded.
profile() { proffs run -o stacks.folded "$@" >/dev/null 2>report || fail "$*: $(cat report)"; }
sample() { profile --hz 199 "$@"; }

# most PERCENT OF WANT: of the samples whose stacks match OF, there are some, and at least that share match WANT.
most() {
	awk -v least="$1" -v of="$2" -v want="$3" '
		{ samples = $NF; sub(/ [0-9]+$/, "") }
		$0 ~ of { all += samples; if ($0 ~ want) good += samples; else others = others "\n  " substr($0, 1, 600) " " samples }
		END {
			if (all > 0 && 100 * good >= least * all) exit
			printf "%d of %d samples in /%s/ match /%s/, want %s%%:%s\n", good, all, of, want, least, substr(others, 1, 3000)
			exit 1
		}' stacks.folded >&2 || fail "wrong stacks"
}

# whole PERCENT leaves out the samples within exec, which have no user stack.
whole() {
	sed -i '/sys_execve/d' stacks.folded
	most "$1" . '^([^[]|\[unknown\])'
}

root='^_start;[^;]+;[^;]+;main'
kernel='(;el0.*)?$'

check_gcc() {
	for flags in '-mbranch-protection=standard' '-fomit-frame-pointer'; do
		gcc -O2 $flags "$native/stacks.c" -o stacks
		sample -- ./stacks frameless
		most 100 ';frameless' "$root;calls_frameless;frameless$kernel"
		sample -- ./stacks signal
		most 100 ';leaf' "$root;raises;.*;__kernel_rt_sigreturn;handler;leaf"
		sample -- ./stacks libc
		most 100 ';leaf' "$root;sorts;qsort.*;compare;leaf"
		sample --bpf off -- ./stacks deep
		if [[ $flags == -fomit* ]]; then
			most 100 ';leaf' '^\[truncated\];recurses'
		else
			most 100 ';leaf' "$root$(printf ';recurses%.0s' {1..40});leaf"
		fi
	done
	sample -- ./stacks kernel
	most 99 ';vfs_read' "$root;reads;[a-z_]*read;el0.*;ksys_read;vfs_read"
	most 100 'clear_user$' ';read_(iter_)?zero;(iov_iter_zero;)?[a-z_]*clear_user' # a leaf, which the kernel's chain parts from its caller
}

check_shares() {
	sample -- ./shares
	most 47 ';(heavy|middle)' ';heavy'
	most 47 ';(heavy|middle)' ';middle'
	most 27 ';(heavy|middle)' ';light'
	most 100 ';(heavy|middle)' "$root;(heavy|middle)"
	most 100 ';light' "$root;middle;light"
	proffs run --hz 199 --report method/heavy/asm -- ./shares 2>asm
	has paciasp asm
	has '^ *[1-9][0-9]* .* (ldr|str|add|cmp) w' asm
	has 'bl 0x[0-9a-f]+ <clock_gettime@plt>' asm
}

check_no_tables() {
	sample -- ./bare assembly
	most 100 'pushes|keeps_no_frame' "$root;calls_assembly;(pushes|keeps_no_frame)$kernel"
	musl-gcc -O2 "$native/bare.c" -o musl
	sample -- ./musl libc
	whole 98
	most 100 uses_libc '^\[unknown\];main;uses_libc'
	sample -- ./musl thread
	most 100 'uses_libc' '^(__clone|\[unknown\]);[^;]+;worker;uses_libc'
}

check_stubs() {
	sample -- ./plt
	most 100 'empty@plt' "$root;caller;empty@plt"
	most 100 ';empty(;|$)' "$root;caller;empty"
	sample -- ./bare clock
	whole 98
	most 100 '__kernel_clock_gettime' "$root;reads_clock;(cpu_us;)?[_a-z]*clock_gettime;__kernel_clock_gettime"
}

check_detours() {
	sample -- ./detours storm
	whole 95 # not while sigreturn replaces the registers
	most 85 'sys_rt_sigreturn' "$root;storms;raise;"
	sample -- ./detours context
	most 100 ';leaf' '^__startcontext;coroutine;leaf'
}

check_probes() {
	profile --event syscalls:sys_enter_exit -- ./bare thread
	most 100 . '^thread_start;start_thread(;|$)'
	profile --event kprobe:calculate_sigpending -- ./bare thread # in a new thread, which has its parent's link register
	most 100 ret_from_fork '^\[truncated\];[_a-z]*clone3?;ret_from_fork;'
	profile --event "uprobe:$PWD/detours:probed" -- ./detours probe
	most 100 . "$root;large;(small;)?probed$"
	is "$(wc -l <stacks.folded)" 2
	profile --event kprobe:ksys_read -- ./bare sleep </dev/null
	most 100 ';sleeps;' ';__arm64_sys_read;ksys_read$' # at its entry, only the link register has the caller
	profile --event wait -- ./bare thread
	most 100 'clockjoin' "$root;[^;]*join"
}

check_go() {
	sample -- ./goshares
	most 100 'main.light' '^runtime.goexit;runtime.main;main.main;main.middle;main.light'
	whole 98
	sample --bpf off -- ./goswitch
	most 100 'readmemstats_m' ';main.readsStatistics;runtime.ReadMemStats;runtime.systemstack;|^\[truncated\];(\[unknown\];)?runtime.systemstack;'
	most 100 'runtime.copystack' '^\[truncated\];(\[unknown\];)?runtime.morestack;'
	sample --bpf on -- ./goswitch
	most 90 'readmemstats_m' '^runtime.goexit;.*;main.readsStatistics;runtime.ReadMemStats;runtime.systemstack;'
	most 90 '__kernel_clock_gettime' '^runtime.goexit;.*;runtime.(nanotime1|walltime);__kernel_clock_gettime|^runtime.(mstart|mcall)'
	most 90 'runtime.copystack' ';main.(deep|ping|pongs);main.(deep|ping|pongs);runtime.morestack;runtime.newstack;'
	most 100 'main.faults;.*sigtramp' ';main.faults;__kernel_rt_sigreturn;runtime.sigtramp'
	most 90 'runtime.sigpanic' '^runtime.goexit;.*;main.faultsOften;main.faults;runtime.sigpanic'
	sample --bpf on -- ./gocgo
	most 100 ';in_c' '^runtime.goexit;runtime.main;main.main;main._Cfunc_in_c;runtime.cgocall;runtime.asmcgocall;(_cgo[^;]*;)?in_c'
	sample --bpf off -- ./gocgo
	most 100 ';in_c' '^\[truncated\];runtime.asmcgocall;'
}

check_go_asleep() {
	proffs mount --paused /prof
	proffs mount --paused /mnt # an idle Go program
	trap 'umount /prof /mnt' EXIT
	echo "new idle wait pid=$(key pid /mnt/status)" >/prof/ctl
	eventually grep -q . /prof/counters/idle/stacks
	cp /prof/counters/idle/stacks stacks.folded
	most 100 'runtime.futex;.*sleep.$' '^runtime.[a-z]+.*;runtime.futexsleep;runtime.futex;'
}

check_arm32() {
	sample -- ./arm32
	most 100 leaf '^\[truncated\];leaf'
	has '32-bit Arm code' report
}

check_mounted() {
	proffs mount --paused /prof
	trap 'umount /prof' EXIT
	[[ -e musl ]] || musl-gcc -O2 "$native/bare.c" -o musl
	[[ -e stacks ]] || gcc -O2 "$native/stacks.c" -o stacks
	mkfifo input
	exec 3<>input
	for program in bare musl; do
		./$program sleep <&3 >ready &
		eventually grep -q '^State:.S' /proc/$!/status
		eventually grep -q ready ready
		echo "new $program wait pid=$!" >/prof/ctl
		eventually grep -q . /prof/counters/$program/stacks
		cp /prof/counters/$program/stacks stacks.folded
		most 100 . '^(_start|\[unknown\]).*;main;sleeps;(await_go;)?[_a-z]*read;'
		echo >&3
		wait
	done
	echo "new chain cpu-clock hz=199 stacks=fp pid=$BASHPID" >/prof/ctl
	./stacks frameless
	cp /prof/counters/chain/stacks stacks.folded
	most 100 ';frameless' ';calls_frameless;frameless'
}

(($#)) || set -- gcc shares no_tables stubs detours probes go go_asleep arm32 mounted
failed=0
for check; do
	set +e
	trap - ERR
	(set -e && trap 'fail "failed: $BASH_COMMAND"' ERR && "check_$check")
	status=$?
	((status == 0)) && echo "ok   $check (${SECONDS}s)" || echo "FAIL $check"
	failed=$((failed || status))
done
exit $failed

# Kprobes, uprobes and tracepoints count each call exactly, with its stack, and wait sees a sleep.
proffs mount --paused /prof
declare -A events=(
	[kprobe]=kprobe:__$([[ $(uname -m) == x86_64 ]] && echo x64 || echo arm64)_sys_getpgid
	[uprobe]=uprobe:$(command -v burn):probed
	[tracepoint]=syscalls:sys_enter_getpgid
)
for name in "${!events[@]}"; do
	echo "new $name ${events[$name]} ring=8M pid=$$" >/prof/ctl
	burn calls 300
	counter=/prof/counters/$name
	is "$name $(cat "$counter/count") $(cat "$counter/samples")" "$name 300 300"
	is "$(grep -E '^_start;.*;main;probed[; ]' "$counter/stacks" | awk '{ all += $NF } END { print all }')" 300
	[[ $name != tracepoint ]] || is "$(key bpf "$counter/status")" on
	echo "delete $name" >/prof/ctl
done
lacks . /sys/kernel/tracing/dynamic_events

refused 'new none kprobe:no_such_function' 'No such file|Invalid argument' no_such_function

echo "new waits wait pid=$$" >/prof/ctl
burn nap 500
within "$(cat /prof/counters/waits/under/nap/samples)" 495 2000
has '^_start;.*;main;nap;.*;\[sleep\] [0-9]+$' /prof/counters/waits/stacks

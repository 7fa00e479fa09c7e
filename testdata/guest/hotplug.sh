# Counters go on, with whole stacks, on a CPU that has been offline for a moment, or since before they were made.
# Runs alone.
online() { echo "$2" >"/sys/devices/system/cpu/cpu$1/online"; }
trap 'online 2 1; online 3 1' EXIT
online 3 0
proffs mount /prof
echo "new tasks cpu-clock pid=$$" >/prof/ctl
echo "new calls syscalls:sys_enter_getpgid count-only 'filter=comm == \"burn\"'" >/prof/ctl
taskset -c 2 burn calls 100

online 2 0
online 2 1
online 3 1
for cpu in 2 3; do
	for counter in default tasks calls; do eventually grep -Eq "counted.* counter=$counter cpus=.*$cpu" /prof/log; done
	taskset -c $cpu burn 1000
	taskset -c $cpu burn calls 100
	for counter in default tasks; do
		within "$(cat /prof/counters/$counter/cpu/$cpu/under/work/samples)" 50 110
		has '^_start;.*;main;work;hot ' /prof/counters/$counter/cpu/$cpu/stacks
		lacks '^\[truncated\].*hot' /prof/counters/$counter/cpu/$cpu/stacks
	done
done
is "$(cat /prof/counters/calls/count)" 300

# The events of proffs run go on by themselves, but not those through which BPF writes its stacks. It looks every 3 s.
export -f online
exits 0 proffs run --bpf on --report stacks -- bash -c 'online 3 0 && online 3 1 && sleep 8 && taskset -c 3 burn 1000'
has '^_start;.*;main;work;hot ' stderr
lacks '^\[truncated\].*hot' stderr

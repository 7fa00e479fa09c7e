# Each option of a counter, checked by what the counter then holds.
# Runs alone, on one CPU.
proffs mount --paused /prof
cd /prof/counters
new() { echo "new $* pid=$$" >/prof/ctl; }
finish() { for name; do echo "delete $name" >/prof/ctl; done; }

# hz, period and count-only. A virtual machine's clock also runs while its CPU is away, hence the room above.
new slow cpu-clock hz=50 stacks=off
new fast cpu-clock period=2000000 stacks=off
burn 1000
within "$(cat slow/process/burn/samples)" 40 100
within "$(cat fast/process/burn/samples)" 400 1000
within "$(hot_share fast/process/burn/methods)" 65 85
finish slow fast

new tenth page-faults period=10 stacks=off
new counted page-faults count-only
burn faults 5000
within "$(cat tenth/method/touch/samples)" 495 505
within "$(cat tenth/method/touch/value)" 4950 5050
within "$(cat counted/count)" 5000 7000
is "$(cat counted/samples)" 0
finish tenth counted

# pid takes descendants and no one else; image keeps some programs; cpu keeps some CPUs.
cp "$(command -v burn)" /tmp/other
mkfifo /tmp/go
(read -r </tmp/go && /tmp/other faults 100 && true) &
echo "new one page-faults period=1 stacks=off pid=$!" >/prof/ctl
new other page-faults period=1 stacks=off image=other
last_cpu=$(awk -F'[-,\t]' '/^Cpus_allowed_list/ { print $NF }' /proc/self/status)
new pinned page-faults period=1 stacks=off cpu=$last_cpu
echo >/tmp/go
wait $!
taskset -c "$last_cpu" burn faults 200
is "$(cat one/method/touch/samples) $(cat other/method/touch/samples)" '100 100'
is "$(cat pinned/process/burn/method/touch/samples) $(pct "$last_cpu" pinned/cpus)" '200 100'
finish one other pinned

# kernel and user.
new nokernel cpu-clock hz=499 kernel=off
new nouser cpu-clock hz=499 user=off
burn 100
dd if=/dev/urandom of=/dev/null bs=1M count=50 status=none
is "$(pct native nokernel/tiers) $(pct kernel nouser/tiers)" '100 100'
finish nokernel nouser

# stacks, depth and stack-bytes. burn has no frame pointers.
for option in stacks=auto stacks=fp stacks=off depth=2 stack-bytes=64; do
	new "${option/=/-}" cpu-clock hz=199 kernel=off $option
done
burn 300
has '^_start;.*;main;work;hot [0-9]+$' stacks-auto/method/hot/stacks
has '^hot [0-9]+$' stacks-off/method/hot/stacks
has '^\[truncated\];work;hot [0-9]+$' depth-2/method/hot/stacks
has '^\[truncated\];.*hot [0-9]+$' stack-bytes-64/method/hot/stacks
has 'hot [0-9]+$' stacks-fp/method/hot/stacks
lacks 'main;work;hot' stacks-fp/method/hot/stacks
finish stacks-{auto,fp,off} depth-2 stack-bytes-64

# filter, on a tracepoint.
new all syscalls:sys_enter_getpgid
new some syscalls:sys_enter_getpgid "filter='pid == 1'"
burn calls 100
is "$(cat all/under/probed/samples) $(cat some/count)" '100 50'
finish all some

# cgroup.
group=$(findmnt -nft cgroup -O perf_event -o TARGET || findmnt -nft cgroup2 -o TARGET)/$(basename "$(mktemp -u proffs-XXXXXXXX)")
mkdir "$group"
trap 'rmdir "$group"' EXIT
echo "new inside page-faults period=1 stacks=off cgroup=/${group##*/}" >/prof/ctl
burn faults 70
(echo $BASHPID >"$group/cgroup.procs" && exec burn faults 30)
is "$(cat inside/method/touch/samples)" 30
finish inside

# for stops a counter, and start arms it again.
new brief cpu-clock for=300ms
eventually grep -qx 'state stopped' brief/status
echo reset >brief/ctl
burn 100
is "$(cat brief/count)" 0
echo start >brief/ctl
eventually grep -qx 'state stopped' brief/status
has '^[1-9]' brief/count

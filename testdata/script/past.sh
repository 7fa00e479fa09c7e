# The past has every sample that the live counter has, and keeps them across reset, restarts and kill -9.
# Runs alone, on one CPU.
proffs mount --paused /prof
has 'nothing of this counter' /prof/past/methods
echo 'set hz=999' >/prof/counters/default/ctl
echo start >/prof/ctl
burn 400
echo stop >/prof/ctl
cat /prof/past/samples >/dev/null # so that they are on disk before their lines come
# A read waits only so long for debug information, and the next would then have more names.
named() { [[ $(cat /prof/past/process/burn/lines) != *'still being read'* ]]; }
eventually named
for report in samples value stacks lines threads cpus; do
	is "$(grep -v '^#' "/prof/past/process/burn/$report")" "$(grep -v '^#' "/prof/process/burn/$report")"
done
first=$(cat /prof/process/burn/samples)
within "$first" 200 600
printf 'reset\nstart\n' >/prof/ctl
burn 200
both=$((first + $(cat /prof/process/burn/samples)))
is "$(cat /prof/past/process/burn/samples)" $both
is "$(key state /prof/past/status)" keeping
exits 1 as bob cat /prof/past/methods
exits 2 as bob ls /prof/past/counters
exits 1 as bob proffs cat --session-dir /var/lib/proffs past/methods
has 'permission denied' stderr

# Names that come after the samples have been written reach them.
objcopy --only-keep-debug "$(command -v burn)" late.debug
objcopy --strip-all --remove-section .note.gnu.build-id --add-gnu-debuglink late.debug "$(command -v burn)" late
mv late.debug hidden
./late 200
lacks ' hot$' /prof/past/process/late/methods
mv hidden late.debug
eventually grep -q ' hot$' /prof/past/process/late/methods

# A second daemon only reads.
proffs mount /second
is "$(key state /second/past/status)" reading
has 'another daemon keeps this past' /second/past/methods
echo delete past >/second/ctl 2>stderr && fail 'a second daemon has deleted the past'
printf 'stop\nreset\nshutdown\n' >/second/ctl

# With no reader to ask for it, a sample reaches the disk by itself.
cp "$(command -v burn)" doomed
./doomed 200 &
pid=$!
wait $pid
doomed=$(cat /prof/process/doomed/samples)
has_doomed() { [[ $(proffs cat past/process/doomed/samples) == "$doomed" ]]; }
eventually has_doomed
daemon=$(key pid /prof/status)
kill -9 "$daemon"
eventually gone "$daemon"
umount /prof
exits 1 proffs cat previous/methods
has 'past/ has its samples' stderr
is "$(proffs cat past/process/burn/samples)" $both
proffs cat past/process/late/methods | has ' hot$'

proffs mount /prof
is "$(cat /prof/process/burn/samples)" 0
is "$(cat /prof/past/last/1h/process/burn/samples)" $both
is "$(cat /prof/past/process/$pid/samples)" "$doomed"
has '^state exited' /prof/past/process/$pid/status
has ' burn$' /prof/past/process/burn/activity

# A saved view has nothing of other processes, and is read anywhere.
echo 'save mine view=past/process/doomed/last/1h' >/prof/ctl
mv /var/lib/proffs/mine.proffs 'to send.proffs'
is "$(proffs cat './to send.proffs/samples')" "$doomed"
is "$(proffs cat "$PWD/to send.proffs/stacks")" "$(cat /prof/past/process/doomed/stacks)"
tail -c +13 'to send.proffs' | head -c -12 | zstd -d | strings >texts
has doomed texts
lacks 'bin/burn|\./late' texts
refused 'save x view=process/nosuch' 'No such file' 'no samples'
refused 'save x view=methods' 'Invalid argument' 'not a view'
refused 'save x view=/prof/past' 'No such file' 'from the top of the mount'

# A counter that changes its event keeps both.
echo 'new other page-faults period=1' >/prof/ctl
burn faults 100
echo 'new other cpu-clock replace' >/prof/ctl
burn 100
is "$(cat /prof/past/counters/other~1/method/touch/samples)" 100
has '^event cpu-clock' /prof/past/counters/other/status

# After a crash, previous says that it is of an earlier run.
daemon=$(key pid /prof/status)
echo shutdown >/prof/ctl
eventually gone "$daemon"
proffs cat previous/methods | lacks 'cut off'
sleep 1 # its time is kept in whole seconds
proffs mount /prof
burn 100
cat /prof/past/samples >/dev/null
daemon=$(key pid /prof/status)
kill -9 "$daemon"
eventually gone "$daemon"
umount /prof
proffs cat previous/methods | has 'cut off.*past/ has its samples'
proffs mount /prof
eventually grep -q 'cut off' /prof/sessions/previous/methods

echo stop >/prof/ctl
echo delete past >/prof/ctl
is "$(cat /prof/past/samples)" 0
is "$(key bytes /prof/past/status)" 0
printf 'set retain=0\nstart\n' >/prof/ctl
burn 100
has 'retain is 0' /prof/past/methods
is "$(cat /prof/past/samples)" 0
refused 'set retain=7' 'Invalid argument' 'give a unit'

# What ctl reads as, written to a fresh mount, gives the same state.
proffs mount /prof
cat >/prof/ctl <<END
set history=10m inline=off
new faults page-faults period=7 pid=$$ image="my program,burn" depth=9 paused
new calls syscalls:sys_enter_getpgid pid=$$ filter="pid == 1" for=1h
new counted context-switches count-only pid=$$
stop counted
END
echo set hz=49 kernel=off >/prof/counters/default/ctl

proffs mount /fresh
cat /prof/ctl >/fresh/ctl
diff /prof/ctl /fresh/ctl
definition() { grep -Ev '^(since|history_from|time_|samples|unknown|ambiguous|truncated|lost|throttled)' "$1/status"; }
for name in default faults calls counted; do
	is "$(definition /fresh/counters/$name)" "$(definition /prof/counters/$name)"
done
is "$(key hz /fresh/status) $(key history /fresh/status) $(key state /fresh/counters/faults/status)" '49 10m stopped'

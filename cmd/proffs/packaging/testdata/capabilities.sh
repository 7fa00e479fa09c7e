# The unit's capabilities are enough for all that the service does, and each is needed for something.
. /test/common.sh
. /test/abilities.sh
documented dpkg
echo 'group = "profilers"' >>/etc/proffs.toml
unit=/usr/lib/systemd/system/proffs.service
all=$(unit_says CapabilityBoundingSet $unit | tr ' A-Z' '\na-z' | sed 's/^cap_//')

# holds ABILITY CAPABILITY... runs the check against a daemon that has only those. The outcome is in $status.
holds() {
	local command=$(unit_says ExecStart $unit)
	trap - ERR
	set +e
	(
		set -e
		ulimit -l 8192
		setpriv --no-new-privs --bounding-set "-all$(printf ,+%s "${@:2}")" ${command/--foreground/}
		trap 'echo reset >/prof/ctl; echo shutdown >/prof/ctl' EXIT
		$1
	) >output 2>&1
	status=$?
	set -e
}

holds can_do_everything $all
((status == 0)) || fail "the unit's capabilities are not enough: $(cat output)"

declare -A needed_for=(
	[sys_admin]=can_sample_the_machine
	[sys_ptrace]=can_name_a_users_jvm
	[dac_read_search]=can_read_a_users_perf_map
	[syslog]=can_name_the_kernel
	[ipc_lock]=can_lock_large_buffers
	[setuid]=can_probe_for_a_user
	[setgid]=can_probe_for_a_user
)
for capability in $all; do
	# A kernel that is more open than by default gives these to all.
	if [[ $capability =~ syslog|ipc_lock ]] && (($(cat /proc/sys/kernel/perf_event_paranoid) < 2)); then continue; fi
	holds "${needed_for[$capability]}" $(grep -vx "$capability" <<<"$all")
	((status != 0)) || fail "${needed_for[$capability]} holds without $capability"
	echo "without $capability: $(head -3 output)"
done

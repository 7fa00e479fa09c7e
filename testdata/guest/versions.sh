# What an older kernel lacks, or Debian's forbids, is said.
# Runs alone, on one CPU.
since() { printf '%s\n' "$1" "$(uname -r)" | sort -CV; }

# A parent has its 200 samples, or a note says where they went. Its timer stands during a switch, which emulation makes
# slow, so the work between two switches is long.
exits 0 proffs run --hz 49 -- detours threads 4000
samples=$(awk '$NF == "hands_over" { all += $3 } END { print all + 0 }' stderr)
echo "the parent has $samples samples"
if since 6.12; then
	within "$samples" 150 250
	lacks 'Linux 6.12' stderr
elif ((samples < 150)); then
	has 'of the CPU time has no samples' stderr
	has 'before Linux 6.12' stderr
fi

# At Debian's level, CAP_PERFMON is not enough.
with() { setpriv --reuid bob --regid bob --clear-groups --inh-caps "+$1" --ambient-caps "+$1" "${@:2}"; }
trap 'sysctl -q kernel.perf_event_paranoid=2' EXIT
sysctl -q kernel.perf_event_paranoid=3
exits 125 with perfmon proffs run -- burn 100
has CAP_SYS_ADMIN stderr
exits 0 with sys_admin proffs run -- burn 100
has ' hot$' stderr

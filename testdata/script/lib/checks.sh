# Assertions for the scripts. One that fails prints its line number and ends the script.
set -E
trap 'fail "failed: $BASH_COMMAND"' ERR

fail() {
	local frame=$((${#BASH_LINENO[@]} - 2))
	echo "line ${BASH_LINENO[frame]}: $*" >&2
	exit 1
}

# has REGEX [FILE] and lacks REGEX [FILE] look at a file, or at standard input.
has() {
	local text
	text=$(cat "${2:--}")
	grep -Eq -- "$1" <<<"$text" || fail "no /$1/ in ${2:-}:"$'\n'"$(head -30 <<<"$text")"
}
lacks() {
	local text
	text=$(cat "${2:--}")
	if grep -E -- "$1" <<<"$text" >&2; then fail "/$1/ is in ${2:-the text}"; fi
}

is() { [[ $1 == "$2" ]] || fail "got '$1', want '$2'"; }
within() { ((${1%.*} >= $2 && ${1%.*} <= $3)) || fail "got $1, want $2 to $3"; }

# key KEY FILE is a value in a status file. pct NAME FILE is the pct of the rows that end in NAME.
key() { awk -v key="$1" '$1 == key { print $2 }' "$2"; }
pct() { awk -v name="$1" '$1 != "#" && $NF == name { sum += $2 } END { print sum + 0 }' "$2"; }

# hot_share FILE is the pct of burn's work that is in hot. It leaves out starting a program, which is slow in a guest.
hot_share() { awk -v hot="$(pct hot "$1")" -v cold="$(pct cold "$1")" 'BEGIN { print hot ? 100 * hot / (hot + cold) : 0 }'; }

# exits STATUS COMMAND... leaves the command's output in the files stdout and stderr.
exits() {
	local status=0
	"${@:2}" >stdout 2>stderr || status=$?
	((status == $1)) || fail "${*:2}: exit status $status, want $1"$'\n'"$(cat stderr)"
}

# refused LINE ERRNO REASON [CTL]: writing the line fails with that errno's text, leaves a reason that matches in
# `error`, and changes nothing.
refused() {
	local before
	before=$(cat /prof/ctl)
	if { echo "$1" >"${4:-/prof/ctl}"; } 2>stderr; then fail "accepted: ${1:0:80}"; fi
	has "$2" stderr
	has "$3" /prof/error
	is "$(cat /prof/ctl)" "$before"
}

# eventually COMMAND... waits for a condition; the limit only ends a hang.
eventually() {
	local limit=$((SECONDS + 180))
	until "$@"; do
		((SECONDS < limit)) || fail "gave up waiting for: $*"
		sleep 0.05
	done
}

gone() { [[ ! -e /proc/$1 ]]; }
mounts() { grep -c ' fuse.proffs ' /proc/mounts || true; }

# as USER COMMAND... has no trace of sudo.
as() { setpriv --reuid "$1" --regid "$1" --init-groups env "HOME=/home/$1" "${@:2}"; }

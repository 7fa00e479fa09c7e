# Every script starts with this: the assertions of checks.sh, and more for installed packages.
set -eu -o pipefail
. /test/checks.sh

native=$(dpkg --print-architecture)

# documented WORDS runs, at the top of the clone, the command in docs/install.md that starts with `sudo WORDS`.
documented() (
	cd "${clone:-/given/clone}"
	line=$(sed -n "s/amd64/$native/; s/x86_64/$(uname -m)/; s/^sudo \($1\)/\1/p" docs/install.md)
	eval "${line:?docs/install.md has no sudo $1}"
)

# unit_says KEY UNIT is what a unit file sets the key to.
unit_says() { sed -n "s/^$1=//p" "$2"; }

# profiles: the mount on /prof finds burn's known shares.
profiles() {
	echo set hz=999 >/prof/counters/default/ctl
	burn 1000 &
	wait $!
	within "$(pct hot /prof/process/$!/methods)" 60 85
	within "$(pct cold /prof/process/$!/methods)" 15 35
}

# works PREFIX: what is installed there can be found by the programs that it is for, and its unit's command profiles.
works() {
	local unit=$1/lib/systemd/system/proffs.service daemon
	hash -r
	is "$(realpath "$(command -v proffs)")" "$1/bin/proffs"
	is "$(stat -c '%U %a' "$1/bin/proffs" /etc/proffs.toml | xargs)" 'root 755 root 600'
	is "$(find "$1/share/doc/proffs" "$unit" ! -user root -o ! -perm -444 -o -perm /022)" ''
	has 'the proffs authors' "$1/share/doc/proffs/copyright"
	has '^# ' "$1/share/doc/proffs/docs/install.md"
	as bob man proffs | has "$1/share/doc/proffs"
	systemd-analyze verify proffs.service 2>&1 | lacks proffs

	as bob bash -c '. /usr/share/bash-completion/bash_completion; _completion_loader proffs; complete -p proffs' | has __start_proffs
	is "$(as bob zsh -c 'autoload compinit; compinit -D; echo $_comps[proffs]')" _proffs
	as bob XDG_DATA_DIRS=/usr/local/share:/usr/share fish -c 'complete -C "proffs mount --fore"' | has '^--foreground'

	$(unit_says ExecStart "$unit") 2>log &
	daemon=$!
	eventually grep -qs -e mounted -e proffs: log
	profiles
	kill $daemon
	wait $daemon
	has hot <(proffs cat previous/process/burn/methods)
}

# left_behind lists what there is of proffs's, and every other file that has been added to /usr.
left_behind() {
	{
		find /changes /usr/local /var /prof ! -type c \( -iname '*proffs*' -o -path /prof \) 2>/dev/null || true
		find /changes/usr /usr/local -type f,l
	} | sed 's|^/changes||' | sort -u | xargs
}
sessions='/var/lib/proffs /var/lib/proffs/previous.proffs'

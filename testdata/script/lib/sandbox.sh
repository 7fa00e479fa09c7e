#!/bin/bash
# sandbox.sh DIR SCRIPT [KEEP...] runs SCRIPT with bash -e, as root, on what looks like a machine of its own.
# It is started in fresh PID, mount and network namespaces. DIR has bin/, with programs to put on PATH, and out/,
# the one real directory that every user can write. Each KEEP is another real directory to show at its own path.
#
# The programs in /usr and /opt are the real ones. /, /etc, /var/lib, /tmp, /run and the homes are private, so a
# script may use /prof and the default session directory. alice may use sudo; bob may not; carol is in `profilers`.
set -eu
dir=$1 script=$2
shift 2
repository=$(realpath "$(dirname "$0")/../../..")

mkdir "$dir/private"
mount -t tmpfs -o mode=755 private "$dir/private"
root=$dir/private/root
mkdir "$root"
mount -t tmpfs -o mode=755 root "$root"
cd "$root"

show() { mkdir -p ".$1" && mount --rbind -o "${2:-rw}" "$1" ".$1"; }
overlay() {
	mkdir -p ".$1" "../upper$1" "../work$1"
	mount -t overlay -o "lowerdir=$1,upperdir=$dir/private/upper$1,workdir=$dir/private/work$1" overlay ".$1"
}

mkdir -p -m 1777 tmp var/tmp
mkdir -p mnt run root home/demo var/log var/lib
for top in /bin /sbin /lib* /usr /opt; do
	if [[ -L $top ]]; then cp -P "$top" .; elif [[ -d $top ]]; then show "$top" ro; fi
done
for kept in /proc /sys /dev "$dir/out" "$@"; do
	if [[ -d $kept ]]; then show "$kept"; fi
done
overlay /etc
mount --bind "$dir/bin" usr/local/sbin # on the PATH that sudo sets
cp -r "$repository/testdata" home/demo/
chmod 777 home/demo
cp "$script" run/script

cat >>etc/passwd <<END
alice:*:54301:54301::/home/alice:/bin/bash
bob:*:54302:54302::/home/bob:/bin/bash
carol:*:54303:54303::/home/carol:/bin/bash
END
printf '%s\n' alice:x:54301: bob:x:54302: carol:x:54303: profilers:x:54310:carol >>etc/group
for user in alice:54301 bob:54302 carol:54303; do
	install -d -o "${user#*:}" "home/${user%:*}"
done
cat >etc/sudoers <<END
Defaults !fqdn, !use_pty, env_keep += GORACE, secure_path = /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
root, alice ALL = (ALL:ALL) NOPASSWD: ALL
END
ip link set lo up

pivot_root . mnt
umount -l /mnt
cd /home/demo
export HOME=/root PATH=/usr/local/sbin:$PATH LC_ALL=C
unset XDG_STATE_HOME XDG_CACHE_HOME TMPDIR
exec bash -e /run/script

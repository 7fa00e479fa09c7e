# The .deb under a real systemd.
. /test/common.sh
. /test/abilities.sh
state() { systemctl show --value --property "$1" proffs; }

documented dpkg
is "$(state ActiveState) $(state UnitFileState)" 'inactive disabled'

cp /etc/proffs.toml shipped.toml
echo 'histroy = "2h"' >>/etc/proffs.toml
exits 1 systemctl start proffs
systemctl stop proffs
systemctl reset-failed
{ cat shipped.toml && echo 'group = "profilers"'; } >/etc/proffs.toml

# As on Fedora.
rm -df /prof
chmod 555 /
setpriv --bounding-set -dac_override proffs mount /prof 2>stderr && fail 'it made /prof'
has 'lacks CAP_DAC_OVERRIDE' stderr

# It is ready when start returns, and its mount is in our namespace.
documented systemctl
documented cat | has '^# +samples'
is "$(key pid /prof/status)" "$(state MainPID)"
can_do_everything

killed=$(state MainPID)
kill -9 "$killed"
restarted() { [[ $(state MainPID) != "$killed" && $(state ActiveState) == active ]]; } # in this order: the old one was active too
eventually restarted
is "$(mounts)" 1
profiles

systemctl stop proffs
is "$(state Result) $(mounts)" 'success 0'
proffs cat previous/process/burn/methods | has ' hot$'

systemctl start proffs
umount /prof
ended() { [[ $(state ActiveState) == inactive ]]; }
eventually ended
is "$(state Result)" success

# An upgrade restarts it, and leaves it enabled.
systemctl reset-failed
systemctl start proffs
old=$(state MainPID)
documented dpkg
[[ $(key pid /prof/status) != "$old" ]] || fail 'the old daemon still runs'
is "$(state UnitFileState)" enabled

dpkg --purge proffs
is "$(mounts) $(state LoadState)" '0 not-found'
is "$(left_behind)" "$sessions"
echo the end

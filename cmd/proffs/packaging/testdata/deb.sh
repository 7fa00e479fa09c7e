. /test/common.sh

documented dpkg
works /usr
is "$(dpkg --verify proffs)" ''

echo 'history = "2h"' >>/etc/proffs.toml
documented dpkg
has '^history' /etc/proffs.toml

dpkg --remove proffs
has '^history' /etc/proffs.toml
dpkg --purge proffs
is "$(left_behind)" "$sessions"

. /test/common.sh

rpm() { command rpm --force-debian "$@"; } # Debian's rpm installs only when forced

documented rpm
# Fedora's zsh looks where the package puts its file; Debian's does not.
export FPATH=/usr/share/zsh/site-functions:$(zsh -c 'echo $FPATH')
works /usr
command rpm --verify proffs

echo 'history = "2h"' >>/etc/proffs.toml
rpm --reinstall /given/clone/dist/*."$(uname -m)".rpm
has '^history' /etc/proffs.toml

rpm -e proffs
has '^history' /etc/proffs.toml.rpmsave
is "$(left_behind)" "/etc/proffs.toml.rpmsave $sessions"

# alice has run make. Root has no Go.
. /test/common.sh

clone=/home/alice/proffs
cp -a /given/clone $clone
chown -R alice $clone
make() { command make -C $clone "$@"; }

exits 2 as alice make -C $clone install
has 'cannot write to /usr/local; use sudo' stderr
exits 2 make install PREFIX='~/.local'
has 'give an absolute path' stderr

(umask 077 && documented make)
works /usr/local
is "$(find /home/alice ! -user alice)" ''
make uninstall
is "$(left_behind)" "$sessions"
exits 2 make uninstall
has 'not installed under /usr/local' stderr

# A config of the user's outlasts everything.
echo 'history = "2h"' >/etc/proffs.toml
make install | has 'kept your /etc/proffs.toml'
make install uninstall
is "$(cat /etc/proffs.toml)" 'history = "2h"'
rm /etc/proffs.toml

make install DESTDIR='/tmp/a stage' PREFIX=/usr
is "$(left_behind)" "$sessions"
has '^ExecStart=/usr/bin/proffs .* /etc/proffs.toml' '/tmp/a stage/usr/lib/systemd/system/proffs.service'
make uninstall DESTDIR='/tmp/a stage' PREFIX=/usr
is "$(find '/tmp/a stage' ! -type d)" ''

as alice make -C $clone install PREFIX='/home/alice/R & D/'
as alice '/home/alice/R & D/bin/proffs' run -- burn 300 2>&1 | has ' hot$'
cp '/home/alice/R & D/lib/systemd/system/proffs.service' .
systemd-analyze verify --man=no ./proffs.service
is "$(left_behind)" "$sessions"

# A binary from a plain `go build` has no notices, so it is built again before anything is installed.
mv $clone/bin/copyright .
exits 2 make install
has 'run make without sudo first' stderr
is "$(left_behind)" "$sessions"
mv copyright $clone/bin

# A stale binary is not installed.
touch $clone/cmd/proffs/main.go
exits 2 make install
has 'run make without sudo first' stderr

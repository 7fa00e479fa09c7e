. /test/common.sh

documented tar
documented install
works /usr/local
make -C /given/clone uninstall
is "$(left_behind)" "$sessions"

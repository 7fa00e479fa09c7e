package main

import (
	"fmt"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// notifyVariable names the socket of sd_notify(3). Only a foreground daemon writes to it. A detached one is not the
// service that the variable was meant for, and unsets it; `proffs run` passes it on to its command, as env does.
const notifyVariable = "NOTIFY_SOCKET"

func notifyReady() { sdNotify(systemd.SdNotifyReady) }

func notifyStopping() { sdNotify(systemd.SdNotifyStopping) }

// sdNotify does nothing outside a service of Type=notify.
func sdNotify(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		printError(fmt.Errorf("cannot tell the service manager %s: %w; unset %s if there is none", state, err, notifyVariable))
	}
}

package file

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"time"
)

// crashName is a file with the Unix second of the last sample of the latest daemon that left a journal.
const crashName = "crashed"

// NoteCrash is told of a journal that a daemon has left.
func NoteCrash(disk Disk, journal *Head) error {
	end := time.Unix(0, int64(journal.Unix(journal.Period).To))
	if known, err := LastCrash(disk); err != nil || known.After(end) {
		return err
	}
	return Write(disk, crashName, []byte(strconv.FormatInt(end.Unix(), 10)+"\n"))
}

// LastCrash returns what NoteCrash was last told, or the zero time.
func LastCrash(disk Disk) (time.Time, error) {
	text, err := disk.Read(crashName, 0, 32)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, err
	}
	if second, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		return time.Unix(second, 0), nil
	}
	return time.Time{}, nil
}

// ForgetCrash undoes NoteCrash.
func ForgetCrash(disk Disk) error { return Remove(disk, crashName) }

// Package disk tells a full disk from other failures, so that it costs no task its budget, and frees it of build output.
package disk

import (
	"errors"
	"math"
	"syscall"
)

// Reserve is the room below which a disk counts as full. Programs that find no room seldom
// say so in a way that can be trusted, so what fails while there is less is put down to the disk.
const Reserve = 16 << 20

// minInodes is the same for files, of which a disk may run out first.
const minInodes = 100

// Room returns how many bytes can still be written in a folder. One that cannot be measured has no limit.
func Room(dir string) uint64 {
	var stat syscall.Statfs_t
	switch err := syscall.Statfs(dir, &stat); {
	case err != nil || stat.Blocks == 0:
		return math.MaxUint64
	case stat.Files > 0 && stat.Ffree < minInodes:
		return 0
	}
	return stat.Bavail * uint64(stat.Bsize)
}

// Refused reports whether an error says that a write found no room.
func Refused(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Explains reports whether something failed in a folder for want of room.
func Explains(dir string, err error) bool {
	return err != nil && (Refused(err) || Room(dir) < Reserve)
}

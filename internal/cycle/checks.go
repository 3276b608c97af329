package cycle

import (
	"path"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// SameCheck reports whether two checks run the same command in the same folder.
func SameCheck(a, b *pb.Check) bool {
	return a.GetCommand() == b.GetCommand() && path.Clean(a.GetDir()) == path.Clean(b.GetDir())
}

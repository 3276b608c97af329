package rpc

import (
	"io"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func (s service) Backup(_ *pb.BackupRequest, stream pb.AdminService_BackupServer) error {
	return s.WriteBackup(stream.Context(), io.Discard)
}

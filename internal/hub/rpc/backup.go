package rpc

import (
	"bufio"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/chunk"
)

func (s service) Backup(req *pb.BackupRequest, stream pb.AdminService_BackupServer) error {
	// gzip writes a few hundred bytes at a time.
	archive := bufio.NewWriterSize(chunk.Writer(func(data []byte) error { return stream.Send(&pb.BackupResponse{Chunk: data}) }), 64<<10)
	if err := s.WriteBackup(stream.Context(), req, archive); err != nil {
		return err
	}
	return archive.Flush()
}

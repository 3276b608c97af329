package client

import (
	"context"
	"io"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/chunk"
)

// CopyBackup writes an archive of the hub, and returns its size. After an error, what it wrote is of no use.
func (c *Client) CopyBackup(ctx context.Context, w io.Writer, req *pb.BackupRequest) (size int64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Backup(ctx, req)
	if err == nil {
		size, err = io.Copy(w, chunk.NewReader(stream.Recv, (*pb.BackupResponse).GetChunk))
	}
	return size, c.Explain(err)
}

package client

import (
	"context"
	"io"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/chunk"
)

// CopyBackup writes an archive of the hub, and returns its size. After an error, what it wrote is of no use.
func (c *Client) CopyBackup(ctx context.Context, w io.Writer, req *pb.BackupRequest) (size int64, err error) {
	return c.copyStream(ctx, w, func(ctx context.Context) (io.Reader, error) {
		stream, err := c.Backup(ctx, req)
		if err != nil {
			return nil, err
		}
		return chunk.NewReader(stream.Recv, (*pb.BackupResponse).GetChunk), nil
	})
}

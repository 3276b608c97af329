package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/chunk"
	"github.com/felloe-hq/felloe/internal/git"
)

// Publish makes sure that the hub has a commit, sending only what it lacks.
func (c *Client) Publish(ctx context.Context, repo *git.Repo, project string, commit git.Commit) error {
	landmarks, err := repo.Landmarks(ctx, commit)
	if err != nil {
		return err
	}
	found, err := c.git.FindCommits(ctx, &pb.FindCommitsRequest{Project: project, Commits: ids(append(landmarks, commit))})
	if err != nil {
		return err
	}
	var shared []git.Commit
	for _, id := range found.GetCommits() {
		if git.Commit(id) == commit {
			return nil
		}
		shared = append(shared, git.Commit(id))
	}
	return c.Upload(ctx, repo, &pb.PushHeader{Project: project, Commit: string(commit)}, shared)
}

// Upload sends what leads to the header's commit and not to shared, which the hub must have.
func (c *Client) Upload(ctx context.Context, repo *git.Repo, header *pb.PushHeader, shared []git.Commit) error {
	return c.persist(ctx, func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.git.Push(ctx)
		if err != nil {
			return err
		}
		// When the hub ends the stream, Send says only io.EOF, and CloseAndRecv says why.
		ended := false
		send := func(message *pb.PushRequest) error {
			err := stream.Send(message)
			ended = errors.Is(err, io.EOF)
			return err
		}
		if err = send(&pb.PushRequest{Part: &pb.PushRequest_Header{Header: header}}); err == nil {
			pack := chunk.Writer(func(piece []byte) error { return send(&pb.PushRequest{Part: &pb.PushRequest_Chunk{Chunk: piece}}) })
			err = repo.Pack(ctx, pack, []git.Commit{git.Commit(header.GetCommit())}, shared)
		}
		if err == nil || ended {
			_, err = stream.CloseAndRecv()
		}
		return err
	})
}

// Download gets what leads to wants and not to haves.
func (c *Client) Download(ctx context.Context, repo *git.Repo, project string, wants, haves []git.Commit) error {
	return c.persist(ctx, func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.git.Fetch(ctx, &pb.FetchRequest{Project: project, Wants: ids(wants), Haves: ids(haves)})
		if err != nil {
			return err
		}
		err = repo.Unpack(ctx, chunk.NewReader(stream.Recv, (*pb.FetchResponse).GetChunk), wants...)
		// A broken stream is the cause of whatever git then says.
		if broken, isStatus := errors.AsType[statusError](err); isStatus {
			return broken
		}
		return err
	})
}

type statusError interface {
	error
	GRPCStatus() *status.Status
}

// CopyDiff writes the difference between two commits.
func (c *Client) CopyDiff(ctx context.Context, w io.Writer, req *pb.DiffRequest) error {
	_, err := c.copyStream(ctx, w, func(ctx context.Context) (io.Reader, error) {
		stream, err := c.git.Diff(ctx, req)
		if err != nil {
			return nil, err
		}
		return chunk.NewReader(stream.Recv, (*pb.DiffResponse).GetChunk), nil
	})
	return err
}

func ids(commits []git.Commit) []string {
	list := make([]string, len(commits))
	for i, commit := range commits {
		list[i] = string(commit)
	}
	return list
}

package hub

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// CreateWebhook is not built yet.
func (h *Hub) CreateWebhook(context.Context, *pb.CreateWebhookRequest) (*pb.CreateWebhookResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// ListWebhooks is not built yet.
func (h *Hub) ListWebhooks(context.Context, *pb.ListWebhooksRequest) (*pb.ListWebhooksResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// DeleteWebhook is not built yet.
func (h *Hub) DeleteWebhook(context.Context, *pb.DeleteWebhookRequest) (*pb.DeleteWebhookResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// TestWebhook is not built yet.
func (h *Hub) TestWebhook(context.Context, *pb.TestWebhookRequest) (*pb.TestWebhookResponse, error) {
	return nil, refuse(Illegal, "not built yet")
}

// notify queues what an event owes to webhooks, in the event's own transaction. run and task may be nil.
func (c *change) notify(run *pb.Run, task *pb.Task, event *pb.Event) {}

// deliver empties the outbox until ctx ends.
func (h *Hub) deliver(ctx context.Context) {}

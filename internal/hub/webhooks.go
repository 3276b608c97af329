package hub

import (
	"context"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/notify"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// maxWebhooks bounds what one event costs the writer.
const maxWebhooks = 100

// CreateWebhook adds a receiver.
func (h *Hub) CreateWebhook(ctx context.Context, req *pb.CreateWebhookRequest) (*pb.CreateWebhookResponse, error) {
	hook, err := notify.NewReceiver(req)
	if err != nil {
		return nil, &Error{Invalid, err}
	}
	// Not once, whose stored answer would keep the secret after the webhook is gone.
	err = h.do(ctx, Caller(ctx).GetName(), func(c *change) error {
		switch old := c.tx.Webhook(req.GetName()); {
		case old != nil && req.GetRequestId() != "" && old.GetRequestId() == req.GetRequestId():
			hook = old
			return nil
		case old != nil:
			return refuse(Taken, `there is already a webhook named %s: choose another name, or use "hub webhook delete" first`, req.GetName())
		case len(c.tx.Webhooks()) >= maxWebhooks:
			return refuse(Illegal, `a hub may have %d webhooks: use "hub webhook delete" first`, maxWebhooks)
		}
		hook.Webhook.CreatedAt = c.now
		c.tx.PutWebhook(hook)
		c.administer("webhook-create", req.GetName(), hook.GetWebhook().GetOrigin())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &pb.CreateWebhookResponse{Webhook: hook.GetWebhook(), Secret: notify.Secret(hook)}, nil
}

// ListWebhooks reads what may be shown of the receivers.
func (h *Hub) ListWebhooks(context.Context, *pb.ListWebhooksRequest) (*pb.ListWebhooksResponse, error) {
	res := &pb.ListWebhooksResponse{}
	return res, h.store.View(func(tx *store.Tx) error {
		for _, hook := range tx.Webhooks() {
			res.Webhooks = append(res.Webhooks, hook.GetWebhook())
		}
		return nil
	})
}

// DeleteWebhook removes a receiver with its deliveries.
func (h *Hub) DeleteWebhook(ctx context.Context, req *pb.DeleteWebhookRequest) (*pb.DeleteWebhookResponse, error) {
	res := &pb.DeleteWebhookResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		hook, err := findWebhook(c.tx, req.GetName())
		if err != nil {
			return err
		}
		res.Webhook = hook.GetWebhook()
		c.tx.DeleteWebhook(req.GetName())
		c.administer("webhook-delete", req.GetName(), hook.GetWebhook().GetOrigin())
		return nil
	})
}

// TestWebhook posts to a receiver now, past its outbox.
func (h *Hub) TestWebhook(ctx context.Context, req *pb.TestWebhookRequest) (*pb.TestWebhookResponse, error) {
	var hook *pb.WebhookRecord
	err := h.store.View(func(tx *store.Tx) (err error) {
		hook, err = findWebhook(tx, req.GetName())
		return err
	})
	if err != nil {
		return nil, err
	}
	delivery, err := notify.NewDelivery(hook.GetWebhook(), notify.Test(req.GetName()), 0)
	if err != nil {
		return nil, err
	}
	outcome := notify.Post(ctx, hook, delivery)
	if outcome.Failure != "" {
		return nil, refuse(Illegal, "the webhook %s at %s did not take the test: %s", req.GetName(), hook.GetWebhook().GetOrigin(), outcome.Failure)
	}
	return &pb.TestWebhookResponse{DeliveryId: delivery.GetId()}, h.do(ctx, Caller(ctx).GetName(), func(c *change) error {
		c.recordPost(post{hook, delivery, outcome})
		c.administer("webhook-test", req.GetName(), hook.GetWebhook().GetOrigin())
		c.after(c.hub.posted.fire)
		return nil
	})
}

func findWebhook(tx *store.Tx, name string) (*pb.WebhookRecord, error) {
	if err := notify.CheckName(name); err != nil {
		return nil, &Error{Invalid, err}
	}
	hook := tx.Webhook(name)
	if hook == nil {
		return nil, refuse(NotFound, `there is no webhook %s: "hub webhook list" shows the names`, name)
	}
	return hook, nil
}

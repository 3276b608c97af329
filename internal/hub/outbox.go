package hub

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/notify"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

// lastCall is how long a hub that stops goes on posting. A local hub stops as its run ends, with that very news in the outbox.
const lastCall = 3 * time.Second

// notify queues what an event owes to webhooks, in the event's own transaction. run and task may be nil.
func (c *change) notify(run *pb.Run, task *pb.Task, event *pb.Event) {
	if notify.TypeOf(event) == "" {
		return
	}
	hooks := c.tx.Webhooks()
	if len(hooks) == 0 {
		return
	}
	news := notify.Describe(run, task, event)
	for _, hook := range hooks {
		if receiver := hook.GetWebhook(); notify.Wants(receiver, news) {
			delivery, err := notify.NewDelivery(receiver, news, event.GetSeq())
			c.tx.Fail(err)
			receiver.Pending++
			c.tx.PutDelivery(receiver.GetName(), delivery)
			c.tx.PutWebhook(hook)
		}
	}
	c.after(c.hub.posted.fire)
}

// post is one try at a delivery.
type post struct {
	hook     *pb.WebhookRecord
	delivery *pb.Delivery
	outcome  notify.Outcome
}

func (p post) receiver() string { return p.hook.GetWebhook().GetName() }

// deliver empties the outbox until the writer has stopped, and for lastCall after.
// Each receiver has one post in flight at most, so it gets them in order and holds up no other.
func (h *Hub) deliver(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	busy, ended, stopped := map[string]bool{}, make(chan post), h.stopped
	for {
		queued := h.posted.wait()
		due, later := h.duePosts(busy)
		for _, p := range due {
			if ctx.Err() == nil {
				busy[p.receiver()] = true
				go func() {
					p.outcome = notify.Post(ctx, p.hook, p.delivery)
					ended <- p
				}()
			}
		}
		if stopped == nil && len(busy) == 0 {
			return
		}
		select {
		case <-queued:
		case <-later:
		case p := <-ended:
			if !h.keepOutcome(p) {
				cancel() // Or it would be posted over and over. The next hub takes it up.
			}
			delete(busy, p.receiver())
		case <-stopped:
			stopped = nil
			defer time.AfterFunc(lastCall, cancel).Stop()
		}
	}
}

// duePosts returns what can be posted now, and a channel that fires when more can. It is nil if nothing waits.
func (h *Hub) duePosts(busy map[string]bool) (due []post, later <-chan time.Time) {
	var soonest time.Time
	err := h.store.View(func(tx *store.Tx) error {
		for _, hook := range tx.Webhooks() {
			receiver := hook.GetWebhook()
			if receiver.GetPending() == 0 || busy[receiver.GetName()] {
				continue
			}
			if at := receiver.GetRetryAt().AsTime(); at.After(time.Now()) {
				if soonest.IsZero() || at.Before(soonest) {
					soonest = at
				}
			} else if delivery := tx.NextDelivery(receiver.GetName()); delivery != nil {
				due = append(due, post{hook: hook, delivery: delivery})
			}
		}
		return nil
	})
	switch {
	case err != nil:
		h.logFault("cannot read the outbox; trying again", err)
		return nil, time.After(insistPause)
	case soonest.IsZero():
		return due, nil
	}
	return due, time.After(time.Until(soonest))
}

// keepOutcome records a post through the writer or, once that has stopped, in its place.
func (h *Hub) keepOutcome(p post) (kept bool) {
	apply := func(c *change) error {
		c.recordPost(p)
		c.after(func() { kept = true })
		return nil
	}
	if h.insist(apply); !kept {
		<-h.stopped
		h.commit([]command{{actor: hubActor, apply: apply, done: make(chan error, 1)}})
	}
	return kept
}

func (c *change) recordPost(p post) {
	name, log := p.receiver(), c.hub.config.Log
	hook := c.tx.Webhook(name)
	// It may have been removed meanwhile, and another added under its name.
	if !bytes.Equal(hook.GetSigningKey(), p.hook.GetSigningKey()) {
		return
	}
	defer c.tx.PutWebhook(hook)
	receiver, failure := hook.GetWebhook(), p.outcome.Failure
	receiver.Failure, receiver.Disabled = failure, p.outcome.Gone()
	if failure == "" {
		receiver.Pending -= c.tx.DropDeliveries(name, func(d *pb.Delivery) bool { return d.GetId() == p.delivery.GetId() })
		receiver.DeliveredAt, receiver.Failures, receiver.RetryAt = c.now, 0, nil
		return
	}
	receiver.Failures++
	receiver.RetryAt = timestamppb.New(c.now.AsTime().Add(p.outcome.Pause))
	posted := c.tx.NextDelivery(name)
	if posted.GetId() != p.delivery.GetId() {
		return
	}
	p.outcome.Mark(posted, c.now.AsTime())
	c.tx.PutDelivery(name, posted)
	dropped := c.tx.DropDeliveries(name, func(d *pb.Delivery) bool { return p.outcome.GivesUp(posted, d, c.now.AsTime()) })
	receiver.Pending -= dropped
	receiver.Dropped += dropped
	switch {
	case dropped > 0:
		c.administer("webhook-give-up", name, fmt.Sprintf("%d undelivered: %s", dropped, failure))
		c.after(func() {
			log.Error("gave up on a webhook's deliveries", "webhook", name, "deliveries", dropped, "error", failure)
		})
	case receiver.GetFailures() == 1:
		c.after(func() { log.Warn("a webhook fails; its deliveries are kept", "webhook", name, "error", failure) })
	}
}

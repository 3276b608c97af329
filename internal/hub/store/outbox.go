package store

import (
	"iter"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Webhook returns a receiver, or nil.
func (tx *Tx) Webhook(name string) *pb.WebhookRecord {
	return decode[pb.WebhookRecord](tx, tx.get(key(webhooks, name)))
}

// Webhooks returns all receivers, by name.
func (tx *Tx) Webhooks() []*pb.WebhookRecord {
	var all []*pb.WebhookRecord
	for _, value := range tx.under(within(webhooks), "") {
		all = append(all, decode[pb.WebhookRecord](tx, value))
	}
	return all
}

// PutWebhook stores a receiver.
func (tx *Tx) PutWebhook(hook *pb.WebhookRecord) {
	tx.put(key(webhooks, hook.GetWebhook().GetName()), hook)
}

// DeleteWebhook removes a receiver and its deliveries.
func (tx *Tx) DeleteWebhook(name string) {
	tx.DropDeliveries(name, func(*pb.Delivery) bool { return true })
	tx.set(key(webhooks, name), nil)
}

// PutDelivery adds to a receiver's outbox.
func (tx *Tx) PutDelivery(name string, delivery *pb.Delivery) {
	tx.put(key(outbox, name, number(delivery.GetSeq())), delivery)
}

func (tx *Tx) deliveries(name string) iter.Seq[*pb.Delivery] {
	return func(yield func(*pb.Delivery) bool) {
		for _, value := range tx.under(within(outbox, name), "") {
			if !yield(decode[pb.Delivery](tx, value)) {
				return
			}
		}
	}
}

// NextDelivery returns the oldest in a receiver's outbox, or nil.
func (tx *Tx) NextDelivery(name string) *pb.Delivery {
	for delivery := range tx.deliveries(name) {
		return delivery
	}
	return nil
}

// DropDeliveries removes a receiver's oldest deliveries for as long as done says so, and returns how many.
func (tx *Tx) DropDeliveries(name string, done func(*pb.Delivery) bool) int32 {
	var seqs []uint64
	for delivery := range tx.deliveries(name) {
		if !done(delivery) {
			break
		}
		seqs = append(seqs, delivery.GetSeq())
	}
	for _, seq := range seqs {
		tx.set(key(outbox, name, number(seq)), nil)
	}
	return int32(len(seqs))
}

package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/outbound"
)

const (
	postTimeout  = 15 * time.Second
	firstPause   = time.Second
	longestPause = 10 * time.Minute
	// tooOld is the age at which a delivery is no longer worth waiting for.
	tooOld = 72 * time.Hour
	// lastChance is how long a hopeless delivery is still tried. Its age says nothing of that: the receiver, or the hub, may have been away.
	lastChance = 10 * time.Minute
)

// Outcome is how a post went.
type Outcome struct {
	// Failure is empty when the receiver took it. It holds nothing of the URL but the host, and nothing that the receiver wrote.
	Failure string
	// Pause is how long to leave a receiver that failed alone.
	Pause time.Duration
	// status is zero when there was no response.
	status int
}

// Gone reports whether the receiver wants no more.
func (o Outcome) Gone() bool { return o.status == http.StatusGone }

// Mark notes on a delivery that has just failed since when it has been hopeless: too old, or with a body that the receiver refuses.
func (o Outcome) Mark(posted *pb.Delivery, now time.Time) {
	refused := o.status == http.StatusBadRequest || o.status == http.StatusRequestEntityTooLarge || o.status == http.StatusUnprocessableEntity
	if !refused && !outlived(posted, now) {
		posted.HopelessSince = nil
	} else if posted.GetHopelessSince() == nil {
		posted.HopelessSince = timestamppb.New(now)
	}
}

// GivesUp reports whether a failure to post a marked delivery ends the tries for it, or for another that waits behind it.
func (o Outcome) GivesUp(posted, waiting *pb.Delivery, now time.Time) bool {
	since := posted.GetHopelessSince()
	spent := since != nil && now.Sub(since.AsTime()) >= lastChance
	return o.Gone() || spent && (waiting.GetId() == posted.GetId() || outlived(waiting, now))
}

func outlived(delivery *pb.Delivery, now time.Time) bool {
	return now.Sub(delivery.GetTime().AsTime()) >= tooOld
}

// Post signs and sends a delivery.
func Post(ctx context.Context, hook *pb.WebhookRecord, delivery *pb.Delivery) Outcome {
	var o Outcome
	response, err := send(ctx, hook, delivery)
	if err != nil {
		o.Failure = explain(err)
	} else {
		_ = response.Body.Close() // It is not read, since it may echo the URL.
		if o.status = response.StatusCode; o.status/100 == 2 {
			return o
		}
		o.Failure = strings.TrimSpace(fmt.Sprintf("it answered %d %s", o.status, http.StatusText(o.status)))
	}
	pause := max(firstPause, outbound.Backoff(firstPause, longestPause, int(hook.GetWebhook().GetFailures()), response))
	o.Pause = pause + rand.N(pause/10)
	return o
}

func send(ctx context.Context, hook *pb.WebhookRecord, delivery *pb.Delivery) (*http.Response, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, hook.GetUrl(), delivery.GetBody())
	if err != nil {
		return nil, err
	}
	// An idle connection would outlive the post, and net/http logs what arrives on one.
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Felloe")
	sign(request.Header, hook.GetSigningKey(), delivery, time.Now())
	client := outbound.NewClient(outbound.Policy{
		Retries: 1, LongestWait: firstPause, Timeout: postTimeout,
		// A receiver that names a time is left alone until then.
		Final: func(response *http.Response) bool { return response.Header.Get("Retry-After") != "" },
	})
	client.PrepareRetry = func(again *http.Request) error {
		again.Header = again.Header.Clone()
		sign(again.Header, hook.GetSigningKey(), delivery, time.Now())
		return nil
	}
	return client.Do(request)
}

// sign sets the headers of Standard Webhooks 1.0.0.
func sign(header http.Header, key []byte, delivery *pb.Delivery, now time.Time) {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(delivery.GetId() + "." + timestamp + "."))
	mac.Write(delivery.GetBody())
	header.Set("Webhook-Id", delivery.GetId())
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// explain passes on only the errors that are known to quote neither the request nor the reply.
func explain(err error) string {
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "it did not answer in time"
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Error()
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.Error()
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "the hub stopped before it answered"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "it closed the connection"
	}
	return "its reply was not valid HTTP: check the URL's scheme and port"
}

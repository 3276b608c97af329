package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/worker/mask"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

const (
	defaultCallTimeout = time.Minute
	maxRetries         = 3
	firstRetryWait     = 200 * time.Millisecond
	longestRetryWait   = 15 * time.Second
	maxRedirects       = 10
	// maxBody is how much of a response is read.
	maxBody = 1 << 20
)

func expects(call *pb.HttpCall, status int) bool {
	return status == int(call.GetStatus()) || call.GetStatus() == 0 && status/100 == 2
}

// call tries an HTTP check, with the retries that passing faults deserve.
func (j Job) call(ctx context.Context, call *pb.HttpCall, idempotencyKey string) (outcome, error) {
	limit := call.GetTimeout().AsDuration()
	if limit <= 0 {
		limit = defaultCallTimeout
	}
	if j.timeout() > 0 {
		limit = min(limit, j.timeout())
	}
	callCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var hidden secrets
	o, err := j.exchange(callCtx, call, idempotencyKey, limit, &hidden)
	switch {
	case ctx.Err() != nil:
		return outcome{}, context.Cause(ctx)
	case err != nil && callCtx.Err() != nil:
		o = timedOut(limit)
	case err != nil:
		// The outer error quotes the whole URL.
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		o = outcome{detail: hidden.redact(err.Error())}
	}
	_, _ = fmt.Fprintln(j.log(), strings.TrimSpace(o.detail+"\n"+o.output))
	return o, nil
}

func (j Job) exchange(ctx context.Context, call *pb.HttpCall, idempotencyKey string, limit time.Duration, hidden *secrets) (outcome, error) {
	request, err := j.newRequest(ctx, call, idempotencyKey, hidden)
	if err != nil {
		return outcome{}, err
	}
	client := newClient(call, limit)
	defer client.HTTPClient.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return outcome{}, err
	}
	defer response.Body.Close()

	o := outcome{passed: expects(call, response.StatusCode), detail: fmt.Sprint("status ", response.StatusCode)}
	switch {
	case !o.passed && call.GetStatus() == 0:
		o.detail += ", expected 2xx"
	case !o.passed:
		o.detail += fmt.Sprint(", expected ", call.GetStatus())
	}
	// The status decides. The body only explains it, so part of one will do.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxBody))
	tail := proc.NewTail(keptOutput)
	_, _ = io.WriteString(tail, hidden.redact(string(body)))
	o.output = tail.String()
	return o, nil
}

// newRequest builds the request, and adds to hidden whatever in it may be secret.
func (j Job) newRequest(ctx context.Context, call *pb.HttpCall, idempotencyKey string, hidden *secrets) (*retryablehttp.Request, error) {
	target, err := url.Parse(call.GetUrl())
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the URL is not valid: give a whole http:// or https:// address")
	}
	hidden.addURL(target)
	request, err := retryablehttp.NewRequestWithContext(ctx, report.Method(call), call.GetUrl(), []byte(call.GetBody()))
	if err != nil {
		return nil, err
	}
	if request.Method != http.MethodGet && request.Method != http.MethodHead && request.Method != http.MethodOptions {
		request.Header.Set("Idempotency-Key", idempotencyKey)
	}
	environ := j.Sandbox.Environ(nil)
	for name, template := range call.GetHeaders() {
		value, err := hidden.expand(template, environ)
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", name, err)
		}
		hidden.add(mask.InSetting(name, value)...)
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

func newClient(call *pb.HttpCall, limit time.Duration) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryMax = maxRetries
	// Every retry fits within the deadline.
	client.RetryWaitMin, client.RetryWaitMax = firstRetryWait, min(longestRetryWait, limit/(maxRetries+1))
	client.Backoff = func(shortest, longest time.Duration, attempt int, response *http.Response) time.Duration {
		// The default obeys any Retry-After, however long.
		return min(retryablehttp.DefaultBackoff(shortest, longest, attempt, response), longest)
	}
	client.CheckRetry = func(ctx context.Context, response *http.Response, err error) (bool, error) {
		if err == nil && expects(call, response.StatusCode) {
			return false, nil
		}
		if err == nil && response.StatusCode == http.StatusRequestTimeout {
			return true, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, response, err)
	}
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.HTTPClient.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		// Another server must not be handed the headers.
		first := earlier[0].URL
		if call.GetStatus()/100 == 3 || len(earlier) > maxRedirects || next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return client
}

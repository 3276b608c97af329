// Package outbound sets up go-retryablehttp for every HTTP request that Felloe makes.
// A URL may hold a secret, so nothing here logs or quotes one.
package outbound

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	firstWait    = 200 * time.Millisecond
	maxRedirects = 10
)

// Policy says how hard a client tries.
type Policy struct {
	// Retries is how often a request is repeated after a network fault, 408, 429 or 5xx, whatever its method.
	Retries int
	// LongestWait bounds the pause before a retry, whatever Retry-After asks for.
	LongestWait time.Duration
	// Timeout bounds each try. Zero leaves that to the request's context.
	Timeout time.Duration
	// Final, if set, picks responses that are never retried.
	Final func(*http.Response) bool
	// FollowRedirects follows those that stay on the same server. Another must not be handed the headers.
	FollowRedirects bool
}

// NewClient returns a client that hands back the last response, whatever its status.
func NewClient(policy Policy) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger, client.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = policy.Retries, firstWait, policy.LongestWait
	client.Backoff = Backoff
	client.CheckRetry = func(ctx context.Context, response *http.Response, err error) (bool, error) {
		if err == nil && policy.Final != nil && policy.Final(response) {
			return false, nil
		}
		if err == nil && response.StatusCode == http.StatusRequestTimeout {
			return true, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, response, err)
	}
	client.HTTPClient.Timeout = policy.Timeout
	client.HTTPClient.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		first := earlier[0].URL
		if !policy.FollowRedirects || len(earlier) > maxRedirects || next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return client
}

// Backoff returns the pause after a number of earlier failures: doubling, or what
// the response's Retry-After asks for, but never above longest. response may be nil.
func Backoff(shortest, longest time.Duration, earlier int, response *http.Response) time.Duration {
	return min(retryablehttp.DefaultBackoff(shortest, longest, earlier, response), longest)
}

// ParseURL accepts only a whole http or https address.
func ParseURL(text string) (*url.URL, error) {
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the URL is not valid: give a whole http:// or https:// address")
	}
	// An unset variable leaves this, and net/http would go to the scheme's own port.
	if strings.HasSuffix(target.Host, ":") {
		return nil, errors.New("the URL has a colon and no port: give the port, or leave the colon out")
	}
	return target, nil
}

// WithoutURL drops the outer error of a failed request, which quotes the whole URL.
func WithoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

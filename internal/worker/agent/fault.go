package agent

import (
	"context"
	"net/http"
	"time"

	"github.com/felloe-hq/felloe/internal/lazy"
)

const (
	// A rate limit that outlasts this many retries, or asks for a longer wait, is
	// left to the hub. A shorter one is worth sitting out.
	maxLimitedRetries = 3
	maxLimitedWait    = 30 * time.Second
	// statusOverloaded is how Anthropic's API says that it has no room for anyone.
	statusOverloaded = 529
)

// cause is why a model cannot be used. The zero value is any other trouble.
type cause int

const (
	badLogin cause = iota + 1
	noCredit
	limited
	noModel
)

func causeOf(httpStatus int) cause {
	switch httpStatus {
	case http.StatusUnauthorized, http.StatusForbidden:
		return badLogin
	case http.StatusPaymentRequired:
		return noCredit
	case http.StatusTooManyRequests, statusOverloaded:
		return limited
	}
	return 0
}

var (
	providerNoCredit = lazy.Compile(`(?i)insufficient[_ ](quota|balance|credits)|credit balance is too low`)
	providerBadKey   = lazy.Compile(`API_KEY_INVALID|API key not valid`)
	providerLimit    = lazy.Compile(`(?i)rate.?limit|too many requests|usage limit`)
)

// causeOfClass goes by the class that Claude Code or its ACP adapter gives a failure, and else by the status.
func causeOfClass(class string, httpStatus int) cause {
	switch class {
	case "authentication_failed", "cloud_credential_error":
		return badLogin
	case "billing_error":
		return noCredit
	case "model_not_found":
		return noModel
	case "rate_limit":
		return limited
	}
	return causeOf(httpStatus)
}

// providerCause reads a provider's error for what its status cannot show: they
// give 400 or 429 for an empty account, and Google 400 for a bad key.
func providerCause(message string) cause {
	switch {
	case providerNoCredit.MatchString(message):
		return noCredit
	case providerBadKey.MatchString(message):
		return badLogin
	case providerLimit.MatchString(message):
		return limited
	}
	return 0
}

// fault is a failed call to the model. It comes from an error event alone,
// since all other output may quote anything in the repository.
type fault struct {
	cause cause
	// wait is how many seconds a limit lasts, when positive.
	wait float64
	said string
}

var waitPhrase = lazy.Compile(`(?i)(?:try again in|retry in|retry after|reset after) ((?:[\d.]+(?:ms|[hms]))+)\b`)

// waitIn returns the seconds that an error's message asks for, or zero.
func waitIn(message string) float64 {
	match := waitPhrase.FindStringSubmatch(message)
	if match == nil {
		return 0
	}
	wait, _ := time.ParseDuration(match[1])
	return wait.Seconds()
}

// retries watches an agent retry its model calls, and stops it when that would only waste time.
type retries struct {
	stop   context.CancelCauseFunc
	fault  fault
	gaveUp bool
}

// retrying takes the fault that the agent is about to retry for the nth time.
func (r *retries) retrying(f fault, nth int) {
	if r.gaveUp {
		return
	}
	r.fault = f
	if f.cause == badLogin || f.cause == noCredit || f.cause == limited && (nth > maxLimitedRetries || f.wait > maxLimitedWait.Seconds()) {
		r.giveUp(f)
	}
}

func (r *retries) giveUp(f fault) {
	r.fault, r.gaveUp = f, true
	r.stop(errEnough)
}

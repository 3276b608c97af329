package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/felloe-hq/felloe/internal/outbound"
	"github.com/felloe-hq/felloe/internal/report"
)

const (
	maxReply   = 64 << 20
	maxExcerpt = 400
)

// caller makes the calls of a JSON API that takes a bearer token, as both forges' do.
type caller struct {
	root, host string
	// variable is where the token came from.
	variable, token string
}

// call sends body, unless it is nil, and decodes the reply into reply.
func (c *caller) call(ctx context.Context, method, path string, body, reply any) error {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // It holds only strings and booleans.
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, method, c.root+path, encoded)
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Felloe")
	// A redirect would turn a write into a read, which succeeds.
	policy := outbound.Policy{Retries: 3, LongestWait: time.Minute, Timeout: time.Minute, FollowRedirects: method == http.MethodGet}
	response, err := outbound.NewClient(policy).Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", c.host, outbound.WithoutURL(err))
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if response.StatusCode/100 != 2 {
		return c.refusal(response.StatusCode, content)
	}
	if err == nil {
		err = json.Unmarshal(content, reply)
	}
	if err != nil {
		return fmt.Errorf("the reply of %s is not that of a forge's API: %w", c.root, err)
	}
	return nil
}

func (c *caller) refusal(status int, content []byte) error {
	text := fmt.Sprintf("%s answered %d %s", c.host, status, http.StatusText(status))
	// Each of these may be a string, a list or an object. A proxy's page has none.
	var reply struct {
		Message, Errors, Error json.RawMessage
		Description            json.RawMessage `json:"error_description"`
	}
	_ = json.Unmarshal(content, &reply)
	said := fmt.Sprintf("%s %s %s %s", reply.Message, reply.Errors, reply.Error, reply.Description)
	if said = report.Clip(strings.ReplaceAll(said, c.token, "***"), maxExcerpt); said != "" {
		text += ": " + said
	}
	switch status {
	case http.StatusUnauthorized:
		text += "; put a valid token in " + c.variable
	case http.StatusForbidden, http.StatusNotFound:
		text += "; check the remote's address, and that the token in " + c.variable + " may write this repository's pull requests"
	}
	return errors.New(text)
}

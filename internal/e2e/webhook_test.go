package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

// inbox receives webhooks. Each post that it takes is a line of "ID TIMESTAMP SIGNATURE BODY".
type inbox struct {
	url   string
	down  atomic.Bool
	posts *output
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{posts: newOutput()}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if in.down.Load() {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(r.Body)
		if _, password, _ := r.BasicAuth(); password != "hush-word" || r.RequestURI != "/hush-path?key=hush-key" {
			t.Errorf("a post came to %s with the password %q", r.RequestURI, password)
		}
		fmt.Fprintln(in.posts, r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), r.Header.Get("Webhook-Signature"), string(body))
	}))
	t.Cleanup(server.Close)
	in.url = strings.Replace(server.URL, "://", "://felloe:hush-word@", 1) + "/hush-path?key=hush-key"
	return in
}

func TestAWebhookOutlastsItsReceiverAndAKilledHubAndKeepsItsURLSecret(t *testing.T) {
	w := newWorld(t)
	in, first := newInbox(t), w.serve()
	in.down.Store(true)
	secret := w.hub("webhook", "create", "team", in.url).ok()
	shown := []*process{
		w.hub("webhook", "test", "team").exit(1).says("did not take the test"),
		w.hub("webhook", "create", "team", in.url).exit(2),
		w.hub("webhook", "create", in.url).exit(2),
		w.hub("webhook", "delete", in.url).exit(2),
		w.as("pm", "agent.pm").hub("webhook", "create", "mine", in.url).exit(1),
	}
	w.hub("task", "create", "--title", "Choose").ok()
	w.hub("task", "claim", "t1").ok()
	w.hub("task", "suspend", "t1", "--reason", "Which colour?").ok()
	first.await(first.stderr, "a webhook fails")
	shown = append(shown, first.process, w.hub("webhook", "list").exit(0), w.hub("webhook", "list", "--json").exit(0))
	first.kill()

	in.down.Store(false)
	second := w.serve()
	post := second.await(in.posts, `(\S+) (\d+) v1,(\S+) (.*)\n`)
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	expect.OK(t, err)
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", post[1], post[2], post[4])
	wantEqual(t, "the signature", post[3], base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	news := decode(t, post[4], &pb.Notification{})
	wantEqual(t, "the news", []string{news.GetType(), news.GetData().GetQuestion().GetText()}, []string{"question.asked", "Which colour?"})

	shown = append(shown, second.process, w.hub("webhook", "delete", "team").exit(0))
	for _, p := range shown {
		wantNoText(t, p.stdout.String()+p.stderr.String(), "hush", secret)
	}
}

func TestALocalHubTellsSlackOfItsRunBeforeItStops(t *testing.T) {
	w := newWorld(t)
	in := newInbox(t)
	w.in(w.scratch).Write(files{"url.txt": "\uFEFF" + in.url + "\r\n"})
	w.start("sh", "-c", `hub webhook create team --format slack --project vualt,. <"$E2E/url.txt"`).exit(0).says(`no run of the project "vualt"`)
	w.plan("Greet")
	w.run().result(0)
	wantText(t, in.posts.String(), `{"text":"Run r1 (greet) ended (success): 1 of 1 tasks completed on felloe/greet\nNext: hub fetch r1"`)
}

package notify

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestTheSignatureIsThatOfTheStandardWebhooksExample(t *testing.T) {
	key, _ := base64.StdEncoding.DecodeString("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	header := http.Header{}
	sign(header, key, &pb.Delivery{Id: "msg_p5jXN8AQM9LWM0D4loKWxJek", Body: []byte(`{"test": 2432232314}`)}, time.Unix(1614265330, 0))
	if got := header.Get("Webhook-Signature"); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s", got)
	}
}

func TestAnAgentsWordsStayTextInSlack(t *testing.T) {
	question := &pb.Question{Id: "q1", Text: "<!channel> @here <https://x.example|Docs> & \x1b[31m\nNext: rm" + strings.Repeat("长", 50_000)}
	news := Describe(nil, &pb.Task{Id: "t1", Title: "<@U1>"}, &pb.Event{Kind: &pb.Event_QuestionAsked{QuestionAsked: question}})
	delivery, err := NewDelivery(&pb.Webhook{Format: string(Slack)}, news, 1)
	message := slackMessage{Markup: true}
	if err != nil || json.Unmarshal(delivery.GetBody(), &message) != nil {
		t.Fatal(err, delivery)
	}
	want := "Task t1 (&lt;@\u200bU1&gt;) asks a question\n“&lt;!channel&gt; @\u200bhere &lt;https://x.example|Docs&gt; &amp; Next: rm长…”\nNext: hub answer q1 \"...\""
	if got := strings.ReplaceAll(strings.Replace(message.Text, "长", "*", 1), "长", ""); got != strings.Replace(want, "长", "*", 1) {
		t.Errorf("got %q, want %q", got, want)
	}
	if message.Markup || len(message.Text) > 2*maxText {
		t.Errorf("markup is %v, in %d bytes", message.Markup, len(message.Text))
	}
}

func TestNoFailureQuotesTheURL(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"it answered 404 Not Found": func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusNotFound) },
		"it answered 302 Found":     func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.RequestURI, http.StatusFound) },
		"it closed the connection":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"its reply was not valid HTTP: check the URL's scheme and port": func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = conn.Write([]byte(r.RequestURI + "\r\n\r\n"))
		},
	} {
		server := httptest.NewServer(answer)
		if got := Post(t.Context(), &pb.WebhookRecord{Url: server.URL + "/hush?key=hush"}, &pb.Delivery{}).Failure; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		server.Close()
	}
}

func TestABadReceiverIsRefusedWithoutQuotingIt(t *testing.T) {
	const good = "https://x.example/hush"
	for want, req := range map[string]*pb.CreateWebhookRequest{
		"name is up to":     {Name: good, Url: good},
		"whole http://":     {Name: "a", Url: "x.example/hush"},
		"is not valid":      {Name: "a", Url: good + "\n"},
		"and no port":       {Name: "a", Url: "https://x.example:/hush"},
		"longer than":       {Name: "a", Url: good + strings.Repeat("h", maxURL)},
		"json or slack":     {Name: "a", Url: good, Format: good},
		"events are among":  {Name: "a", Url: good, Events: []string{good}},
		"1 to 200 bytes ea": {Name: "a", Url: good, Projects: []string{""}},
	} {
		if _, err := NewReceiver(req); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

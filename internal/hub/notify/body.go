package notify

import (
	"crypto/rand"
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

// Format is the shape of the bodies that a receiver gets.
type Format string

// The formats.
const (
	JSON  Format = "json"
	Slack Format = "slack"
)

// NewDelivery fixes the id and the body that every try will have. seq places it in the outbox.
func NewDelivery(hook *pb.Webhook, n *pb.Notification, seq uint64) (*pb.Delivery, error) {
	encode := jsonBody
	if Format(hook.GetFormat()) == Slack {
		encode = slackBody
	}
	body, err := encode(n)
	return &pb.Delivery{Id: "msg_" + rand.Text(), Seq: seq, Time: n.GetTimestamp(), Body: body}, err
}

func jsonBody(n *pb.Notification) ([]byte, error) {
	body, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(n)
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing on purpose.
	return json.Marshal(json.RawMessage(body))
}

// slackMessage leaves formatting and link previews off, so that an agent's text stays text.
type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func slackBody(n *pb.Notification) ([]byte, error) {
	data := n.GetData()
	lines := []string{data.GetSummary()}
	for _, detail := range []string{data.GetQuestion().GetText(), data.GetQuestion().GetEscalation(), data.GetReason(), data.GetError().GetMessage()} {
		// Quoted on one line, it cannot pose as the command below it.
		if detail = report.OneLine(detail); detail != "" {
			lines = append(lines, "“"+detail+"”")
		}
	}
	if data.GetCommand() != "" {
		lines = append(lines, "Next: "+data.GetCommand())
	}
	// Slack reads mentions and links between angle brackets. Services that copy its format also act on a bare "@channel".
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")
	return json.Marshal(slackMessage{Text: escape.Replace(strings.Join(lines, "\n"))})
}

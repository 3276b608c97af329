package e2e

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// In these tests a link rewrites what a program says into what another version would.

func TestProgramsOfAnotherProtocolSayWhichSideToUpgrade(t *testing.T) {
	w := newWorld(t)
	hub := w.serve()
	for _, c := range []struct {
		protocol             int32
		forClient, forWorker string
	}{
		{vocab.Protocol + 1, "upgrade the hub", "upgrade the hub"},
		{vocab.OldestProtocol - 1, "upgrade this program", "upgrade the worker"},
	} {
		inHeader := w.link(hub, meddling{call: func(_ *string, header metadata.MD) {
			if len(header.Get(vocab.ProtocolHeader)) > 0 {
				header.Set(vocab.ProtocolHeader, fmt.Sprint(c.protocol))
			}
		}}).address()
		inHello := w.link(hub, meddling{message: func(m proto.Message) fate {
			if up, _ := m.(*pb.WorkRequest); up.GetHello() != nil {
				up.GetHello().Protocol = c.protocol
			}
			return passed
		}}).address()
		w.hub("workers", "--hub", inHeader).exit(1).says(c.forClient)
		for address, advice := range map[string]string{inHeader: c.forClient, inHello: c.forWorker} {
			w.start("worker", "run", "--agent-cmd", agentCmd, "--hub", address).exit(1).says(advice)
		}
	}
}

func addLaterField(message proto.Message) {
	message.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
}

func TestLaterClientIsToldToUpgradeAHubThatLacksItsCallOrSetting(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	later := w.link(w.serve(), meddling{
		call: func(method *string, _ metadata.MD) {
			*method = strings.Replace(*method, "ListWorkers", "ListFleets", 1)
		},
		message: func(m proto.Message) fate {
			if start, is := m.(*pb.StartRunRequest); is {
				addLaterField(start.GetPlan().GetTasks()[0])
			}
			return passed
		},
	}).address()
	w.hub("workers", "--hub", later).exit(1).says("older than this program", "upgrade the hub")
	wantText(t, w.run("--hub", later).result(1).GetError().GetMessage(), "PlanTask", "upgrade the hub")
}

func TestWorkerAndHubThatDifferOnlyInWhatMayBeIgnoredWorkTogether(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	later := w.link(w.serve(), meddling{message: func(m proto.Message) fate {
		if up, _ := m.(*pb.WorkRequest); up.GetHello() != nil {
			up.GetHello().GetWorker().Version = "v99.0.0"
		}
		if name := string(proto.MessageName(m).Name()); name == "WorkRequest" || strings.HasSuffix(name, "Response") {
			addLaterField(m)
		}
		return passed
	}}).address()
	w.worker("ann", "--hub", later)
	w.run("--hub", later).exit(0)
	wantText(t, w.hub("workers", "--json").ok(), "v99.0.0")
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// probeTimeout allows for a slow start, and for a local model that has to be loaded.
const probeTimeout = 3 * time.Minute

// handInLastMessage is for agents that have no tool for a result, and as judges can write no file.
const handInLastMessage = "When you have finished, make your last message one JSON object of the shape below, with no words before or after it."

// driver is what differs from one agent program to the next.
type driver interface {
	// handIn tells the agent where its result goes.
	handIn(resultPath string) string
	// drive runs the program once.
	drive(ctx context.Context, a *attempt) ending
	// probe shows the program's version and tries its login.
	probe(ctx context.Context, a *attempt) *pb.Failure
}

// ending is how one run of a program ended.
type ending struct {
	// failure is nil when the agent finished, and then result or unreadable is set.
	failure    *pb.Failure
	result     result
	unreadable error
	// session is empty if none was started or taken up.
	session string
	// usage is this run's own.
	usage *pb.Usage
}

// driven is an Agent: a driver, and all that drivers share.
type driven struct {
	preset
	// env is set for this agent only.
	env []string
}

func (d driven) Name() string { return d.name }

func (d driven) Run(ctx context.Context, call Call) *pb.Outcome {
	a := d.attempt(call)
	return a.outcome(a.carryOut(ctx))
}

func (a *attempt) outcome(end ending) *pb.Outcome {
	var outcome *pb.Outcome
	switch {
	case end.failure != nil:
		outcome = outcomeOf(end.failure)
	case end.unreadable != nil:
		outcome = outcomeOf(agentFailed("%s finished, but %v", a.agent.title, end.unreadable))
	default:
		outcome = end.result.outcome(a.kind)
	}
	if failure := outcome.GetFailure(); failure != nil {
		failure.Message += a.lastErrors()
	}
	outcome.Agent, outcome.Usage = a.agent.name, believable(end.usage)
	outcome.Conversation = a.conversation(end.session, outcome.GetUsage())
	return outcome
}

func (a *attempt) carryOut(ctx context.Context) ending {
	if err := a.prepare(); err != nil {
		return ending{failure: unprepared(err)}
	}
	a.resume = a.resumable()
	end := a.agent.driver.drive(ctx, a)
	if a.resume != "" && end.session == "" && end.failure.GetKind() == pb.FailureKind_FAILURE_KIND_AGENT {
		a.log("The earlier conversation cannot be resumed, so a new one starts.")
		a.resume = ""
		end = a.agent.driver.drive(ctx, a)
	}
	return end
}

func (d driven) Probe(ctx context.Context, call Call) error {
	// As a judge it can change nothing.
	call.Assignment = &pb.Assignment{
		Job:      &pb.Job{Kind: string(vocab.Review), Tier: string(vocab.Cheap)},
		Settings: &pb.RunSettings{JobTimeout: durationpb.New(probeTimeout)},
	}
	a := d.attempt(call)
	a.prompt = "This tests the connection. Use no tool, and reply with the word OK."
	if failure := d.driver.probe(ctx, a); failure != nil {
		return errors.New(failure.GetMessage() + a.lastErrors())
	}
	return nil
}

// probeCLI probes a program that prints its version for --version.
func (a *attempt) probeCLI(ctx context.Context) *pb.Failure {
	code, failure := a.follow(ctx, a.command(a.argv("--version")), func(line []byte) { a.log(string(line)) })
	switch {
	case failure != nil:
		return failure
	case code != 0:
		return agentFailed("%s --version failed with exit status %d: install it again with `npm install -g %s`", a.agent.command[0], code, a.agent.npm)
	}
	return a.agent.driver.drive(ctx, a).failure
}

func (a *attempt) lastErrors() string {
	if end := strings.TrimSpace(a.stderr.String()); end != "" {
		return "\nThe last that it printed:\n" + end
	}
	return ""
}

// handedIn reads the result that an agent gave as text, or failing that in the protocol's file.
func (a *attempt) handedIn(text string) (result, error) {
	found, err := parseResult(text)
	if err == nil {
		return found, nil
	}
	if found, fileErr := readResult(a.path(resultFile)); !errors.Is(fileErr, errNoResult) {
		return found, fileErr
	}
	return result{}, err
}

// getenv looks a variable up as the agent would see it, were it passed.
func (d driven) getenv(name string) string {
	for _, variable := range d.env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return os.Getenv(name)
}

// passes returns the patterns of the worker's variables that this agent needs.
func (d driven) passes() []string {
	pass := strings.Fields(d.pass)
	for selector, more := range d.passWhen {
		if value := d.getenv(selector); value != "" && value != "0" && value != "false" {
			pass = append(pass, strings.Fields(more)...)
		}
	}
	return pass
}

// explain describes a run that failed. how completes a sentence about the agent, for a fault with no known cause.
func (d driven) explain(f fault, how string) *pb.Failure {
	var said string
	if f.said != "" {
		said = ". It said: " + f.said
	}
	switch f.cause {
	case badLogin:
		return failed(pb.FailureKind_FAILURE_KIND_LOGIN, "%s is not logged in, or its key was refused: on the worker, %s%s", d.title, d.login, said)
	case noCredit:
		return failed(pb.FailureKind_FAILURE_KIND_LOGIN, "%s's account cannot be billed: add credit, or log in to another account on the worker%s", d.title, said)
	case limited:
		return rateLimited(fmt.Sprintf("%s is rate-limited%s", d.title, said), f.wait)
	default:
		return agentFailed("%s %s%s", d.title, how, said)
	}
}

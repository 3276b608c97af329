package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	// codeAuthRequired is the protocol's error for a missing login.
	codeAuthRequired = -32000
	codeInternal     = -32603
	codeCancelled    = -32800
)

// acpDriver drives any program that speaks the Agent Client Protocol.
type acpDriver struct {
	newDialect func(*acpSession) dialect
}

// dialect is what one program needs beyond the protocol, for one run.
type dialect interface {
	launch() (launch, error)
	// attend is called once the program is up. What it starts has ended when detach returns.
	attend(ctx context.Context) (detach func())
	// thought takes a piece of what the agent shows as its thinking.
	thought(text string)
	// turnEnded returns the fault behind a prompt's error, if there was one.
	turnEnded(ctx context.Context, err *acp.RequestError) fault
	// usage has the last word on what the protocol reported.
	usage(reported *pb.Usage) *pb.Usage
}

// launch is how a program is started.
type launch struct {
	argv, env []string
	// hasModel says that argv names the model, so that the session need not.
	hasModel bool
}

// plainACP is the protocol and nothing else.
type plainACP struct{ *acpSession }

func newPlainACP(s *acpSession) dialect { return plainACP{s} }

func (p plainACP) launch() (launch, error)          { return launch{argv: p.argv()}, nil }
func (plainACP) attend(context.Context) func()      { return func() {} }
func (plainACP) thought(string)                     {}
func (plainACP) usage(reported *pb.Usage) *pb.Usage { return reported }

func (plainACP) turnEnded(_ context.Context, err *acp.RequestError) fault { return acpFault(err) }

// acpFault reads an error. The protocol has no code for a rate limit, so agents
// use the HTTP status as the code, or name the kind in the data.
func acpFault(err *acp.RequestError) fault {
	if err == nil {
		return fault{}
	}
	var data struct{ ErrorKind, CodexErrorInfo, Details string }
	readEvent(err.Data, &data)
	f := fault{cause: causeOfClass(data.ErrorKind, err.Code), said: err.Message, wait: waitIn(err.Message)}
	if data.Details != "" {
		f.said += ": " + data.Details
	}
	switch {
	case err.Code == codeAuthRequired:
		f.cause = badLogin
	case data.CodexErrorInfo == "usageLimitExceeded":
		f.cause = limited
	}
	return f
}

func (acpDriver) handIn(string) string { return handInLastMessage }

func (d acpDriver) drive(ctx context.Context, a *attempt) ending {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &acpSession{attempt: a, retries: retries{stop: stop}, cwd: a.Worktree}
	s.dialect = d.newDialect(s)
	how, err := s.dialect.launch()
	if err != nil {
		return ending{failure: unprepared(err)}
	}

	stdin, toAgent := io.Pipe()
	fromAgent, toConnection := io.Pipe()
	s.forward = toConnection
	s.connection = acp.NewConnection(s.answerRequest, toAgent, fromAgent)
	s.connection.SetLogger(slog.New(slog.DiscardHandler))
	command := a.command(how.argv, how.env...)
	command.Stdin, command.Busy = stdin, s.commands.busy

	var code int
	var failure *pb.Failure
	var running sync.WaitGroup
	running.Go(func() {
		code, failure = a.follow(ctx, command, s.read)
		// In this order, its last answer is delivered before any call learns that it is gone.
		toConnection.Close()
		<-s.connection.Done()
		stdin.Close()
		stop(errEnough)
	})
	end, err := s.converse(ctx, how)
	toAgent.Close()
	patience := time.AfterFunc(exitGrace, func() { stop(errEnough) })
	running.Wait()
	patience.Stop()

	s.endMessage()
	end.usage = s.dialect.usage(s.usage(end.session))
	if err != nil {
		end.failure = cmp.Or(failure, s.failure(err, code))
		end.unstarted = failure == nil && !s.greeted
	}
	return end
}

// errGone is a call that got no answer, because the program ended or was stopped.
var errGone = errors.New("the agent is gone")

// call returns errGone, or the agent's *acp.RequestError.
func call[Response, Request any](ctx context.Context, s *acpSession, method string, request Request) (Response, error) {
	response, err := acp.SendRequest[Response](s.connection, ctx, method, request)
	if err == nil {
		return response, nil
	}
	// The library words a lost peer and a cancellation as these two. Any other is the agent's answer, even if it has gone since.
	if answer, ok := errors.AsType[*acp.RequestError](err); ok && answer.Code != codeInternal && answer.Code != codeCancelled {
		return response, err
	}
	select {
	case <-s.connection.Done():
	case <-ctx.Done():
	default:
		return response, err
	}
	return response, errGone
}

// converse opens a session and has the agent do the job.
func (s *acpSession) converse(ctx context.Context, how launch) (end ending, err error) {
	hello, err := call[acp.InitializeResponse](ctx, s, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	if err != nil {
		return end, err
	}
	s.greeted = true
	if info := hello.AgentInfo; info != nil {
		s.log(s.agent.title + " " + info.Version)
	}
	id, options, err := s.open(ctx, hello.AgentCapabilities)
	if err != nil {
		return end, err
	}
	if hello.AgentCapabilities.LoadSession {
		end.session = string(id)
	}
	if s.model() != "" && !how.hasModel {
		if err := s.chooseModel(ctx, id, options); err != nil {
			return end, err
		}
	}
	defer s.dialect.attend(ctx)()

	answer, err := s.turn(ctx, id, s.prompt)
	if err != nil || s.schema == "" {
		return end, err
	}
	if end.result, end.unreadable = s.handedIn(answer); end.unreadable != nil {
		// Nothing holds these agents to a format, and asking again costs far less than a new attempt.
		s.log("The result cannot be read, so it is asked for again.")
		answer, err = s.turn(ctx, id, "Felloe cannot read your result. Use no tool, and reply with only the JSON object that was asked for.")
		end.result, end.unreadable = s.handedIn(answer)
	}
	return end, err
}

func (s *acpSession) open(ctx context.Context, can acp.AgentCapabilities) (acp.SessionId, []acp.SessionConfigOption, error) {
	var folders []string
	if can.SessionCapabilities.AdditionalDirectories != nil {
		folders = s.folders()
	}
	if id := acp.SessionId(s.resume); id != "" && can.LoadSession {
		loaded, err := call[acp.LoadSessionResponse](ctx, s, acp.AgentMethodSessionLoad,
			acp.LoadSessionRequest{SessionId: id, Cwd: s.cwd, AdditionalDirectories: folders, McpServers: []acp.McpServer{}})
		return id, loaded.ConfigOptions, err
	}
	s.resume = ""
	made, err := call[acp.NewSessionResponse](ctx, s, acp.AgentMethodSessionNew,
		acp.NewSessionRequest{Cwd: s.cwd, AdditionalDirectories: folders, McpServers: []acp.McpServer{}})
	return made.SessionId, made.ConfigOptions, err
}

// errModel marks a model that the agent will not use.
var errModel = errors.New("cannot use the model")

func (s *acpSession) chooseModel(ctx context.Context, id acp.SessionId, options []acp.SessionConfigOption) error {
	choice := acp.SetSessionConfigOptionValueId{SessionId: id, ConfigId: "model", Value: acp.SessionConfigValueId(s.model())}
	for _, option := range options {
		if o := option.Select; o != nil && o.Category != nil && *o.Category == acp.SessionConfigOptionCategoryModel {
			choice.ConfigId = o.Id
		}
	}
	_, err := call[struct{}](ctx, s, acp.AgentMethodSessionSetConfigOption, acp.SetSessionConfigOptionRequest{ValueId: &choice})
	if refusal, refused := errors.AsType[*acp.RequestError](err); refused {
		return fmt.Errorf("%w %s (%s)", errModel, s.model(), refusal.Message)
	}
	return err
}

// turn sends one prompt, and returns the agent's last message.
func (s *acpSession) turn(ctx context.Context, id acp.SessionId, prompt string) (string, error) {
	s.listen()
	response, err := call[acp.PromptResponse](ctx, s, acp.AgentMethodSessionPrompt,
		acp.PromptRequest{SessionId: id, Prompt: []acp.ContentBlock{acp.TextBlock(prompt)}})
	if errors.Is(err, errGone) {
		return "", err
	}
	refusal, _ := errors.AsType[*acp.RequestError](err)
	s.turnFault = s.dialect.turnEnded(ctx, refusal)
	s.count(response.Usage)
	if err == nil && response.StopReason != acp.StopReasonEndTurn {
		err = fmt.Errorf("stopped early (%s)", response.StopReason)
	}
	return s.endMessage(), err
}

// failure explains an error of converse, once the program has ended.
func (s *acpSession) failure(err error, exitCode int) *pb.Failure {
	refusal, refused := errors.AsType[*acp.RequestError](err)
	switch {
	case s.gaveUp:
		return s.explain(s.fault, "")
	case errors.Is(err, errModel):
		return failed(pb.FailureKind_FAILURE_KIND_WORKER, "%s %v: correct the agent's models in the worker's configuration", s.agent.title, err)
	case errors.Is(err, errGone):
		return agentFailed("%s ended with exit status %d and no result", s.agent.title, exitCode)
	case refused:
		return s.explain(cmp.Or(s.turnFault, acpFault(refusal)), fmt.Sprintf("failed with error %d", refusal.Code))
	default:
		return s.explain(s.turnFault, err.Error())
	}
}

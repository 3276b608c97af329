package cycle

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// The defaults of a run.
const (
	DefaultMaxRetries   = 3
	DefaultMaxFixRounds = 5
	DefaultJobTimeout   = 60 * time.Minute
	DefaultIdleTimeout  = 10 * time.Minute
	DefaultCheckTimeout = 30 * time.Minute
)

// CompleteSettings returns a copy of settings with the defaults filled in, or what is wrong with them.
func CompleteSettings(given *pb.RunSettings) (*pb.RunSettings, error) {
	s := &pb.RunSettings{MaxRetries: proto.Int32(DefaultMaxRetries), MaxFixRounds: proto.Int32(DefaultMaxFixRounds)}
	proto.Merge(s, given)
	if s.GetMaxRetries() < 0 || s.GetMaxFixRounds() < 0 {
		return nil, errors.New("the number of retries and of fix rounds must be zero or more")
	}
	for _, limit := range []struct {
		name     string
		value    **durationpb.Duration
		standard time.Duration
	}{
		{"timeout", &s.Timeout, 0},
		{"job timeout", &s.JobTimeout, DefaultJobTimeout},
		{"idle timeout", &s.IdleTimeout, DefaultIdleTimeout},
		{"check timeout", &s.CheckTimeout, DefaultCheckTimeout},
	} {
		if *limit.value == nil {
			*limit.value = durationpb.New(limit.standard)
		}
		if (*limit.value).AsDuration() < 0 {
			return nil, fmt.Errorf("the %s is negative: give a duration such as 30m, or 0 for no limit", limit.name)
		}
	}
	for _, budget := range []*pb.Budget{s.GetRunBudget(), s.GetTaskBudget()} {
		if !(budget.GetCostUsd() >= 0 && budget.GetTokens() >= 0) {
			return nil, errors.New("a budget must be zero, for no limit, or more")
		}
	}
	for _, check := range s.GetChecks() {
		if blank(check.GetCommand()) && check.GetHttp().GetUrl() == "" {
			return nil, errors.New("a check is empty, so it could never fail: give it a command or a URL")
		}
	}
	return s, nil
}

// Effective returns a run's settings with the checks detected so far; task may be nil.
// Setup is left to be detected for each commit, since a task may change the package manager.
func Effective(run *pb.Run, task *pb.Task) *pb.RunSettings {
	s := proto.CloneOf(run.GetSettings())
	for _, detected := range []*pb.Detected{run.GetDetected(), task.GetCycle().GetDetected()} {
		if len(s.GetChecks()) == 0 && !s.GetNoChecks() {
			s.Checks = detected.GetChecks()
		}
	}
	return s
}

// Pin fixes newly found commands, keeping those already fixed. It returns nil when nothing is new.
func Pin(pinned, found *pb.Detected) *pb.Detected {
	both := &pb.Detected{Checks: pinned.GetChecks(), Setup: pinned.GetSetup()}
	if len(both.GetChecks()) == 0 {
		both.Checks = found.GetChecks()
	}
	if both.GetSetup() == "" {
		both.Setup = found.GetSetup()
	}
	if len(both.GetChecks()) == len(pinned.GetChecks()) && both.GetSetup() == pinned.GetSetup() {
		return nil
	}
	return both
}

// SameGate reports whether two settings judge a commit in the same way.
func SameGate(a, b *pb.RunSettings) bool {
	gate := func(s *pb.RunSettings) *pb.RunSettings {
		return &pb.RunSettings{Checks: s.GetChecks(), NoChecks: s.GetNoChecks(), Setup: s.Setup}
	}
	return proto.Equal(gate(a), gate(b))
}

package hubcmd

import (
	"cmp"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/worker/prompt"
)

// settingFlags lays the flags that were given over a run's settings.
type settingFlags struct {
	flags *pflag.FlagSet
	apply map[string]func(*pb.RunSettings)
}

// bind defines a flag, and what it does to the settings when it is given.
func bind[T any](f *settingFlags, define func(string, T, string) *T, name string, standard T, usage string, set func(*pb.RunSettings, T)) {
	value := define(name, standard, usage)
	f.apply[name] = func(s *pb.RunSettings) { set(s, *value) }
}

// planningFlags are those that change what "hub plan" shows.
func planningFlags(flags *pflag.FlagSet) *settingFlags {
	f := &settingFlags{flags, map[string]func(*pb.RunSettings){}}
	bind(f, flags.Bool, "parallel", false, "run tasks together if they name different files", func(s *pb.RunSettings, on bool) { s.Parallel = on })
	bind(f, flags.StringArray, "check", nil, "a shell `CMD` that must pass on every commit that lands (repeatable; default: detected)",
		func(s *pb.RunSettings, commands []string) {
			s.Checks, s.NoChecks, s.ChecksByFlag = nil, false, true
			for _, command := range commands {
				s.Checks = append(s.Checks, &pb.Check{Action: &pb.Check_Command{Command: command}})
			}
		})
	bind(f, flags.Bool, "no-checks", false, "run no checks, and rely on review alone", func(s *pb.RunSettings, on bool) {
		if s.NoChecks = on; on {
			s.Checks, s.ChecksByFlag = nil, true
		}
	})
	bind(f, flags.String, "setup", "", "a shell `CMD` that prepares a worktree; empty for none (default: detected)",
		func(s *pb.RunSettings, command string) { s.Setup = &command })
	return f
}

func runningFlags(flags *pflag.FlagSet) *settingFlags {
	f := planningFlags(flags)
	bind(f, flags.String, "pipeline", "", pipelineUsage, func(s *pb.RunSettings, name string) { s.Pipeline = pipelineName(name) })
	bind(f, flags.Bool, "allow-partial", false, "go on past a blocked task, skipping only those that need it", func(s *pb.RunSettings, on bool) { s.AllowPartial = on })
	bind(f, flags.Bool, "allow-red-base", false, "start even if the checks fail on HEAD", func(s *pb.RunSettings, on bool) { s.AllowRedBase = on })
	bind(f, flags.StringSlice, "label", nil, "a `LABEL` that workers must have (repeatable)", func(s *pb.RunSettings, labels []string) { s.Labels = labels })
	bind(f, flags.Int32, "max-retries", engine.DefaultMaxRetries, "how often to retry a job after a crash, a timeout or a missing result",
		func(s *pb.RunSettings, n int32) { s.MaxRetries = &n })
	bind(f, flags.Int32, "max-fix-rounds", engine.DefaultMaxFixRounds, "how many rounds of fixes each task gets", func(s *pb.RunSettings, n int32) { s.MaxFixRounds = &n })
	bind(f, flags.Int32, "ahead", engine.DefaultAhead, "how many unlanded tasks a task may build on; with 0 it waits until they land",
		func(s *pb.RunSettings, n int32) { s.Ahead = &n })
	bind(f, flags.Duration, "timeout", 0, "time limit for the run, not counting pauses and waits for a person (default: none)", func(s *pb.RunSettings, d time.Duration) { s.Timeout = durationpb.New(d) })
	bind(f, flags.Duration, "job-timeout", engine.DefaultJobTimeout, "time limit for one agent call", func(s *pb.RunSettings, d time.Duration) { s.JobTimeout = durationpb.New(d) })
	bind(f, flags.Duration, "idle-timeout", engine.DefaultIdleTimeout, "how long an agent may print nothing", func(s *pb.RunSettings, d time.Duration) { s.IdleTimeout = durationpb.New(d) })
	bind(f, flags.Duration, "check-timeout", engine.DefaultCheckTimeout, "time limit for one check, or setup", func(s *pb.RunSettings, d time.Duration) { s.CheckTimeout = durationpb.New(d) })
	bind(f, budgetFlag(flags), "budget", nil, "the `AMOUNT` that the run may spend: dollars, or \"2m tokens\"; 0 for no limit (default: what the run had, else no limit)", func(s *pb.RunSettings, b *pb.Budget) { s.RunBudget = overriding(b, s.RunBudget) })
	bind(f, budgetFlag(flags), "task-budget", nil, "the `AMOUNT` that each task may spend (default: what the run had, else no limit)", func(s *pb.RunSettings, b *pb.Budget) { s.TaskBudget = overriding(b, s.TaskBudget) })
	return f
}

// overriding records the file's budget in a flag's, so that a resume without the flag does not fall back on the file's.
func overriding(flag, file *pb.Budget) *pb.Budget {
	return &pb.Budget{CostUsd: flag.GetCostUsd(), Tokens: flag.GetTokens(), Overrides: file}
}

func budgetFlag(flags *pflag.FlagSet) func(string, *pb.Budget, string) **pb.Budget {
	return func(name string, budget *pb.Budget, usage string) **pb.Budget {
		flags.Func(name, usage, func(text string) (err error) {
			budget, err = config.ParseBudget(text)
			return err
		})
		return &budget
	}
}

// over returns the settings that result from the flags and those from a file, or what is wrong with them.
func (f *settingFlags) over(fromFile *pb.RunSettings) (*pb.RunSettings, error) {
	if f.flags.Changed("check") && f.flags.Changed("no-checks") {
		return nil, cli.Inputf("give --check or --no-checks, not both")
	}
	settings := proto.CloneOf(fromFile)
	for name, apply := range f.apply {
		if f.flags.Changed(name) {
			apply(settings)
		}
	}
	_, err := engine.CompleteSettings(settings)
	for kind, template := range settings.GetPrompts() {
		err = cmp.Or(err, prompt.Validate(kind, template))
	}
	return settings, cli.Input(err)
}

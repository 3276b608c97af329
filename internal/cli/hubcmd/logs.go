package hubcmd

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// maxLogLine is where a line that never ends is broken.
const maxLogLine = 64 << 10

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs [TASK]", Short: "Print what agents and checks printed",
		Long:    "Print what a task's agents and checks printed, or with no TASK those of a whole run.\nTASK is an id on the hub, or in the run's plan.",
		Example: "  hub logs 2\n  hub logs --follow", Args: cobra.MaximumNArgs(1),
	}
	runName, asJSON := runFlag(cmd), cmd.Flags().Bool("json", false, `print each line as JSON, with "task" and "text"`)
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing until the run ends or waits for a person")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		l := &logPrinter{hub: hub, json: *asJSON, labelled: true}
		if len(args) > 0 {
			// A run's id is as natural an argument as a task's.
			if _, err := hub.GetRun(ctx, &pb.GetRunRequest{RunId: args[0]}); err == nil {
				*runName, args = args[0], nil
			}
		}
		if len(args) > 0 {
			task, err := hub.findTask(ctx, *runName, args[0])
			if err != nil {
				return err
			}
			if task.GetRunId() == "" {
				return errors.New("only a run's tasks have logs")
			}
			*runName, l.only, l.labelled = task.GetRunId(), task.GetId(), false
		}
		run, err := hub.findRun(ctx, *runName)
		if err != nil {
			return err
		}
		if *follow {
			hub.warnIfUnattended(ctx, run.GetId())
		}
		return unlessInterrupted(ctx, l.print(ctx, run.GetId(), *follow))
	})
}

func runFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("run", "", "the `RUN`: its id, its branch or its plan's name (default: this repository's latest)")
}

type logPrinter struct {
	hub            *connection
	only           string
	json, labelled bool
}

// log is one task's log, or the run's own, and how far it has been printed.
type log struct {
	label string
	req   *pb.ReadLogRequest
}

// print finds the logs from the jobs that the run's events show, follows them if asked, and then prints what is left of each.
func (l *logPrinter) print(ctx context.Context, runID string, follow bool) error {
	var logs []log
	seen := map[string]bool{}
	following, stop := context.WithCancel(ctx)
	defer stop()
	var followers errgroup.Group
	err := l.hub.Follow(ctx, runID, func(batch *pb.WatchEventsResponse) (bool, error) {
		over := batch.GetRun() != nil && (!follow || vocab.RunState(batch.GetRun().GetState()).AtRest())
		for _, event := range batch.GetEvents() {
			id := event.GetTaskId()
			if event.GetJobStarted() == nil || seen[id] || l.only != "" && id != l.only {
				continue
			}
			found := log{event.GetTaskKey(), &pb.ReadLogRequest{RunId: runID, TaskId: id, Follow: follow && !over}}
			seen[id], logs = true, append(logs, found)
			if found.req.GetFollow() {
				followers.Go(func() error { return l.copy(following, found) })
			}
		}
		return over, nil
	}, nil)
	stop()
	_ = followers.Wait() // They end by being stopped, and the pass below repeats any other failure.
	for _, rest := range logs {
		if rest.req.Follow = false; err == nil {
			err = l.copy(ctx, rest)
		}
	}
	return err
}

func (l *logPrinter) copy(ctx context.Context, from log) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(l.hub.CopyLog(ctx, writer, from.req)) }()
	lines := bufio.NewReaderSize(reader, maxLogLine)
	for {
		line, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		l.printLine(from.label, string(line))
	}
}

func (l *logPrinter) printLine(task, text string) {
	switch {
	case l.json:
		line, _ := cli.JSON(map[string]string{"task": task, "text": text}, "") // Strings always encode.
		_, _ = os.Stdout.Write(line)
	case !l.labelled:
		cli.Print("%s", text)
	case task == "":
		cli.Print("run | %s", text)
	default:
		cli.Print("%s | %s", report.OneLine(task), text)
	}
}

package hubcmd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const (
	// backgroundVariable tells the process that --detach leaves behind which run to attend.
	backgroundVariable = "FELLOE_BACKGROUND_RUN"
	backgroundLog      = "background.log"
)

// leave lets a run go on without this command. Locally, the same command line runs again in a session of its own.
func (e *execution) leave(ctx context.Context, run *pb.Run) error {
	collect := `Get the branch with "hub fetch", or this command without --detach.`
	if e.hub.local != nil {
		program, err := os.Executable()
		if err != nil {
			return err
		}
		log, err := os.OpenFile(e.out.path(backgroundLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return err
		}
		defer log.Close()
		child := exec.Command(program, os.Args[1:]...)
		child.Env, child.Stdout, child.Stderr = append(os.Environ(), backgroundVariable+"="+run.GetId()), log, log
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := child.Start(); err != nil {
			return fmt.Errorf("start the background hub: %w", err)
		}
		collect = fmt.Sprintf("Process %d works on it, delivers the branch, and writes to %s.", child.Process.Pid, fromHere(log.Name()))
	}
	cli.Say(`run %s goes on in the background: see "hub status", "hub watch" and "hub cancel". %s`, run.GetId(), collect)
	if !e.json {
		cli.Print("%s", run.GetId())
	}
	return e.printUnfinished(ctx, run, cli.Success)
}

// attendInBackground stays through questions, so that an answer sets the run going again.
func (e *execution) attendInBackground(ctx context.Context, runID string) error {
	res, err := e.hub.GetRun(ctx, &pb.GetRunRequest{RunId: runID})
	if err != nil {
		return err
	}
	return e.attend(ctx, res.GetRun(), 0, vocab.RunState.Ended)
}

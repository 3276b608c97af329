package workercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker"
	"github.com/felloe-hq/felloe/internal/worker/guard"
)

const (
	hubPatience = 15 * time.Second
	// maxDetail bounds what is shown of an agent's own words.
	maxDetail = 200
)

// diagnosis is one line of the doctor's report. When something is wrong, Detail says how to mend it.
type diagnosis struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

type doctor struct {
	options
	json      bool
	diagnoses []diagnosis
}

func doctorCommand() *cobra.Command {
	var d doctor
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can be a worker",
		Long: `Check git, the configuration, the sandbox, the agents and their logins, the
data folder, the hub and the token, and say how to mend each. Give it the flags that
"worker run" gets. Each agent is asked to run a command and to answer as a reviewer,
which makes about three short calls to its model.`,
		Example: "  worker doctor\n  worker doctor --agent codex --config ./worker.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return d.examine(cmd.Context()) },
	}
	d.register(cmd.Flags())
	cmd.Flags().BoolVar(&d.json, "json", false, "print the report as JSON")
	return cmd
}

func (d *doctor) examine(ctx context.Context) error {
	d.note("git", "recent enough", git.CheckVersion(ctx))
	file, path, err := d.agents.Load()
	// What follows a fault of the configuration or the wrapper would only repeat it, or run an agent unconfined.
	if d.note("configuration", cmp.Or(path, "no file, so the defaults apply"), err) {
		if confined := d.agents.Confined(file); d.examineSandbox(ctx, &confined) {
			d.examineAgents(ctx, file, confined)
		}
	}
	dir, err := d.dataDir()
	if err == nil {
		err = writable(dir)
	}
	d.note("data folder", dir, err)
	d.examineHub(ctx)

	healthy := !slices.ContainsFunc(d.diagnoses, func(found diagnosis) bool { return !found.OK })
	if d.json {
		err := cli.PrintJSON(struct {
			OK     bool        `json:"ok"`
			Checks []diagnosis `json:"checks"`
		}{healthy, d.diagnoses})
		if err != nil {
			return err
		}
	}
	if !healthy {
		return cli.Failure
	}
	return nil
}

// note records one line, and reports whether all is well with it.
func (d *doctor) note(name, detail string, err error) bool {
	verdict := "ok"
	if err != nil {
		verdict, detail = "FAIL", strings.Join(strings.Fields(err.Error()), " ")
	}
	d.diagnoses = append(d.diagnoses, diagnosis{name, err == nil, detail})
	if !d.json {
		cli.Print("%-4s  %s: %s", verdict, name, detail)
	}
	return err == nil
}

// examineSandbox reports whether agents may be tried. A worker runs without the guard, so its absence is no failure.
func (d *doctor) examineSandbox(ctx context.Context, confined *worker.Config) bool {
	wrap := "none"
	if confined.Sandbox.Wrapper != "" {
		wrap = "it runs a command"
	}
	unguarded, err := confined.SettleSandbox(ctx)
	switch {
	case !d.note("wrap", wrap, err):
		return false
	case unguarded == "":
		return d.note("guard", "on", nil)
	}
	return d.note("guard", "jobs are unguarded: "+strings.Replace(unguarded, worker.SeeDoctor, "; "+guard.Advice, 1), nil)
}

func (d *doctor) examineAgents(ctx context.Context, file config.Worker, confined worker.Config) {
	names, err := d.agents.AgentNames(file)
	if err != nil {
		d.note("agents", "", err)
	}
	for _, name := range names {
		var said string
		found, err := d.agents.NewAgent(file, name)
		if err == nil {
			said, err = confined.ProbeAgent(ctx, found)
		}
		version, _, _ := strings.Cut(strings.TrimSpace(said), "\n")
		d.note("agent "+name, cmp.Or(report.Clip(version, maxDetail), "ready"), err)
	}
}

// writable tries a folder, or the nearest above it that exists, and leaves nothing behind.
func writable(dir string) error {
	trial, err := os.MkdirTemp(dir, ".doctor-")
	switch parent := filepath.Dir(dir); {
	case err == nil:
		return os.Remove(trial)
	case errors.Is(err, fs.ErrNotExist) && parent != dir:
		return writable(parent)
	}
	return fmt.Errorf("cannot write in %s (%w): change its permissions, or choose another folder with --data", dir, errors.Unwrap(err))
}

func (d *doctor) examineHub(ctx context.Context) {
	token, err := d.token()
	if err != nil {
		d.note("token", "", err)
		return
	}
	address := strings.Join(token.Addresses, ", ")
	hub, err := client.New(client.Config{Token: token})
	if err != nil {
		d.note("hub", "", err)
		return
	}
	defer hub.Close()
	err = hub.Explain(knock(ctx, hub))
	switch status.Code(err) {
	case codes.InvalidArgument:
		d.note("hub", address, nil)
		d.note("token", "it has the worker role", nil)
	case codes.PermissionDenied:
		d.note("hub", address, nil)
		d.note("token", "", err)
	case codes.Unauthenticated:
		d.note("token", "", err)
	case codes.DeadlineExceeded:
		d.note("hub", "", fmt.Errorf("%s gave no answer in %s: check the network, or give the hub's address with --hub", address, hubPatience))
	default:
		d.note("hub", "", err)
	}
}

// knock says Hello as a worker with no slots. A hub that accepts the token and
// the protocol refuses that as an invalid argument, so it never hands over a job.
func knock(ctx context.Context, hub *client.Client) error {
	ctx, hangUp := context.WithTimeout(ctx, hubPatience)
	defer hangUp()
	stream, err := hub.Work(ctx)
	if err != nil {
		return err
	}
	// When a send fails, the receive says why.
	_ = stream.Send(&pb.WorkRequest{Message: &pb.WorkRequest_Hello{Hello: &pb.Hello{Protocol: vocab.Protocol}}})
	_, err = stream.Recv()
	return err
}

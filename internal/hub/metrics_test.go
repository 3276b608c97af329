package hub_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

func (w *world) scrape() string {
	res := httptest.NewRecorder()
	w.Metrics().ServeHTTP(res, httptest.NewRequestWithContext(w.ctx, http.MethodGet, "/metrics", nil))
	w.same("200", res.Code)
	return res.Body.String()
}

// measures checks samples, each given without "felloe_".
func (w *world) measures(samples ...string) {
	w.t.Helper()
	page := w.scrape()
	for _, sample := range samples {
		name, _, _ := strings.Cut(sample, " ")
		w.same("felloe_"+sample, regexp.MustCompile(`(?m)^felloe_`+regexp.QuoteMeta(name)+` .*`).FindString(page))
	}
}

func TestMetricsFollowARun(t *testing.T) {
	inWorld(t, func(w *world) {
		series := strings.Count(w.scrape(), "\nfelloe_")
		w.start(w.request("", "", ""))
		w.measures("jobs_ready 1", "jobs_running 0", "workers 0", `runs{state="running"} 1`, "runs_started_total 1")
		a := w.join("a", 2)
		w.do("check r1")
		w.measures("jobs_ready 1", "jobs_running 2", "workers 1", "worker_slots 2")

		w.sleep(20 * time.Second)
		job := w.job("implement r1-1")
		outcome := job.report("needs_context", nil)
		outcome.Usage = &pb.Usage{InputTokens: 100, OutputTokens: 7, CostUsd: proto.Float64(0.25)}
		job.finish(outcome)
		w.measures("questions_open 1", "agent_cost_usd_total 0.25", `agent_tokens_total{direction="output"} 7`,
			`attempt_duration_seconds_sum{kind="implement"} 20`, `attempts_total{kind="implement",outcome="done"} 1`)
		w.ok(w.move("r1-1", "revive"))

		// Neither a worker's own fault nor a kind that it makes up is a lost lease, or a new series.
		w.job("implement r1-2").finish(failure(pb.FailureKind_FAILURE_KIND_WORKER))
		w.job("implement r1-3").finish(failure(77))
		w.sleep(5 * time.Second)
		a.silent = true
		w.sleep(2 * lease)
		w.measures("leases_lost_total 2", "workers 0", `attempts_total{kind="implement",outcome="worker"} 3`, `attempts_total{kind="implement",outcome="agent"} 1`)

		w.join("b", 1)
		w.doAll()
		w.measures("tasks_landed_total 3", `runs_ended_total{state="success"} 1`, `runs{state="running"} 0`, "jobs_ready 0", "jobs_running 0")
		w.same("0", strings.Count(w.scrape(), "\nfelloe_")-series)
	})
}

func TestManualListsEveryMetric(t *testing.T) {
	inWorld(t, func(w *world) {
		manual := string(expect.Must(os.ReadFile("../../docs/operations.md")))
		for _, metric := range regexp.MustCompile(`(?m)^# TYPE (felloe_\w+)`).FindAllStringSubmatch(w.scrape(), -1) {
			if !regexp.MustCompile("`" + metric[1] + "[`{]").MatchString(manual) {
				t.Errorf("docs/operations.md lacks %s", metric[1])
			}
		}
	})
}

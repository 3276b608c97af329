package bench

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

// BenchmarkDashboard measures the pages of a run of 1,000 tasks, of which a real worker has landed 200.
func BenchmarkDashboard(b *testing.B) {
	const count, landed, width, samples = 1000, 200, 25, 21
	repo, base := newRepository(b, 10)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(b, err)
	expect.OK(b, free.Close())
	r, site, ctx := newRig(b), "http://"+free.Addr().String(), context.Background()
	hub := r.serve("hub", "--http", free.Addr().String())
	expect.OK(b, hub.Publish(ctx, repo.Open(), project, base))
	stopWorker := r.start("connected", r.command("worker", "run", "--data", "worker", "--token", hub.Token.Encode(), "--slots", "4", "--agent-cmd", sleepingAgent))
	tasks := independent(count)
	for i := width; i < count; i++ {
		tasks[i].Needs = []string{tasks[i-width].GetId(), tasks[i/width*width-1-i%width].GetId()}
	}
	id, seen := hub.startRun("large", base, tasks), 0
	expect.OK(b, hub.Follow(ctx, id, func(batch *pb.WatchEventsResponse) (bool, error) {
		for _, event := range batch.GetEvents() {
			if event.GetTaskLanded() != nil {
				seen++
			}
		}
		return seen >= landed, nil
	}, func() {}))
	stopWorker()

	browser := http.Client{Timeout: time.Minute}
	var home string
	logIn := func() {
		browser.Jar, err = cookiejar.New(nil)
		expect.OK(b, err)
		res, err := browser.PostForm(site+"/login", url.Values{"token": {hub.Token.Encode()}})
		expect.OK(b, err)
		expect.OK(b, res.Body.Close())
		home = strings.TrimSuffix(res.Request.URL.Path, "/")
	}
	open := func(path, accept string) io.ReadCloser {
		req, err := http.NewRequest(http.MethodGet, site+home+path, nil)
		expect.OK(b, err)
		req.Header.Set("Accept", accept)
		res, err := browser.Do(req)
		expect.OK(b, err)
		if res.StatusCode != http.StatusOK || res.Request.URL.Path != home+path {
			b.Fatalf("%s gave %s at %s", path, res.Status, res.Request.URL)
		}
		return res.Body
	}
	var size int64
	load := func(path string) func() {
		return func() {
			body := open(path, "text/html")
			defer body.Close()
			size, err = io.Copy(io.Discard, body)
			expect.OK(b, err)
		}
	}
	median := func(samples []time.Duration) float64 { return millis(percentile(samples, 50)) }
	figures := map[string]float64{}
	figures["ms/run-first"] = median(repeat(samples, func() time.Duration { logIn(); return timed(load("/runs/" + id)) }))
	figures["ms/run-again"] = median(sample(samples, load("/runs/"+id)))
	figures["KB/run"] = float64(size) / 1000
	figures["ms/runs"], figures["ms/task"] = median(sample(samples, load("/"))), median(sample(samples, load("/tasks/"+id+"-0")))

	stream := open("/runs/"+id, "text/event-stream")
	defer stream.Close()
	lines := bufio.NewReader(stream)
	await := func(state string) {
		for line := ""; !strings.Contains(line, ">"+state+"</span></h1>"); {
			line, err = lines.ReadString('\n')
			expect.OK(b, err)
		}
	}
	// The worker has left.
	await("stalled")
	figures["ms/live-change"] = median(sample(samples, func() {
		_, err := hub.PauseRun(ctx, &pb.PauseRunRequest{RunId: id})
		expect.OK(b, err)
		await("paused")
		_, err = hub.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: id})
		expect.OK(b, err)
		await("stalled")
	})) / 2
	show(b, figures)
}

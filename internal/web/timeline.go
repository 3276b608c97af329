package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/report"
)

const (
	// maxBars is how many of the latest attempts are drawn. More would be thinner than a pixel.
	maxBars = 600
	// longIdle is a time with no job at all that is cut out, so that a night's wait for an answer does not squeeze the work.
	longIdle   = 5 * time.Minute
	laneHeight = 22
	ticks      = 5
)

// attempt is one try at a job, as the timeline knows it.
type attempt struct {
	TaskID, Key, Name string
	Tone              tone
	Open              bool
	worker            string
	start, end        time.Time
}

func jobTone(j *pb.Job) tone {
	switch kind := job.KindOf(j); {
	case kind.Writes():
		return busy
	case kind.Judges():
		return judging
	}
	return good
}

func attemptAt(j *pb.Job, key string, end time.Time) attempt {
	start := j.GetStartedAt().AsTime()
	return attempt{
		TaskID: j.GetTaskId(), Key: key, Name: report.JobName(j), Tone: jobTone(j),
		worker: j.GetWorkerName(), start: start, end: start.Add(max(end.Sub(start), time.Millisecond)),
	}
}

func openAttempt(j *pb.Job, task *pb.Task, now time.Time) attempt {
	a := attemptAt(j, task.GetPlacement().GetKey(), now)
	a.Open = true
	return a
}

// effectTones leaves out an attempt that passed, which keeps the tone of its job.
var effectTones = map[report.Effect]tone{
	report.Unruled: asking, report.Parked: asking, report.Asked: asking, report.Rejected: bad, report.Failed: bad, report.Stopped: idle,
}

func endedAttempt(entry report.Entry) attempt {
	a, verdict := attemptAt(entry.GetJobFinished().GetJob(), entry.GetTaskKey(), entry.GetTime().AsTime()), entry.Verdict()
	a.Name += fmt.Sprintf(", %s: %s", length(a.end.Sub(a.start)), report.Clip(verdict.Detail, 80))
	a.Tone = cmp.Or(effectTones[verdict.Effect], a.Tone)
	return a
}

// timeline is a run's attempts by worker. Lengths are in percent of its width.
type timeline struct {
	Workers []*track
	Ticks   []*timestamppb.Timestamp
	// Cuts are where idle time is left out.
	Cuts []float64
	// Earlier counts the attempts that are not drawn.
	Earlier int
	// Worked is for how long at least one job ran, over the whole run.
	Worked time.Duration
}

// track is one worker. Its jobs that overlap get a lane each.
type track struct {
	Name string
	Bars []bar
	// free is when each lane's last job ends.
	free []time.Time
}

// Height is in pixels.
func (t *track) Height() int { return len(t.free) * laneHeight }

type bar struct {
	attempt
	X, Width float64
	Y        int
}

// Roomy reports whether the task's key fits in the bar.
func (b bar) Roomy() bool { return b.Width > 1.2+0.8*float64(len(b.Key)) }

// spell is a time in which work went on, and how much of the axis lies before it.
type spell struct {
	start, end time.Time
	offset     time.Duration
}

func spells(byStart []attempt, bridged time.Duration) (all []spell, total time.Duration) {
	for _, a := range byStart {
		if len(all) == 0 || a.start.Sub(all[len(all)-1].end) > bridged {
			all = append(all, spell{a.start, a.start, total})
		}
		if last := &all[len(all)-1]; a.end.After(last.end) {
			last.end, total = a.end, total+a.end.Sub(last.end)
		}
	}
	return all, total
}

// drawTimeline sorts attempts in place.
func drawTimeline(attempts []attempt) (t timeline) {
	if len(attempts) == 0 {
		return t
	}
	slices.SortStableFunc(attempts, func(a, b attempt) int { return a.start.Compare(b.start) })
	_, t.Worked = spells(attempts, 0)
	t.Earlier = max(0, len(attempts)-maxBars)
	attempts = attempts[t.Earlier:]
	axis, total := spells(attempts, longIdle)
	percent := func(d time.Duration) float64 { return float64(int(1e4*d.Seconds()/total.Seconds())) / 100 }

	tracks, in := map[string]*track{}, 0
	for _, a := range attempts {
		if a.start.After(axis[in].end) {
			in++
			t.Cuts = append(t.Cuts, percent(axis[in].offset))
		}
		on := cmp.Or(tracks[a.worker], &track{Name: a.worker})
		lane := slices.IndexFunc(on.free, func(free time.Time) bool { return !free.After(a.start) })
		if lane < 0 {
			lane, on.free = len(on.free), append(on.free, a.end)
		}
		on.Bars = append(on.Bars, bar{a, percent(axis[in].offset + a.start.Sub(axis[in].start)), max(percent(a.end.Sub(a.start)), 0.15), lane * laneHeight})
		on.free[lane], tracks[a.worker] = a.end, on
	}
	for _, name := range slices.Sorted(maps.Keys(tracks)) {
		t.Workers = append(t.Workers, tracks[name])
	}
	for i := range ticks {
		offset := total * time.Duration(i) / (ticks - 1)
		within := axis[slices.IndexFunc(axis, func(s spell) bool { return s.offset+s.end.Sub(s.start) >= offset })]
		t.Ticks = append(t.Ticks, timestamppb.New(within.start.Add(offset-within.offset)))
	}
	return t
}

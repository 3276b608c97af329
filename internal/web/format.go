package web

import (
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/report"
)

// functions writes links under home, which is a session's or empty.
func functions(home string) template.FuncMap {
	return template.FuncMap{
		"line": report.OneLine, "clip": report.Clip, "reason": reason, "plain": report.Plain, "output": output, "sentence": sentence, "restScope": report.RestScope, "join": strings.Join, "count": count,
		"home": func() string { return home }, "segment": url.PathEscape,
		"runPath":  func(id string) string { return home + runPath(id) },
		"taskPath": func(id string) string { return home + taskPath(id) },
		"logPath":  func(runID, taskID string) string { return home + logPath(runID, taskID) },
		"cost":     cost, "tokens": tokens, "length": length, "jobName": report.JobName, "runBadge": runBadge, "onBranch": engine.OnBranch,
		"short": func(commit string) string { return git.Commit(commit).Short() },
		"ago":   clock("ago", "2 Jan 15:04"), "since": clock("since", "2 Jan 15:04"), "at": clock("at", "2 Jan 15:04:05"),
	}
}

func runPath(id string) string  { return "/runs/" + url.PathEscape(id) }
func taskPath(id string) string { return "/tasks/" + url.PathEscape(id) }

// clock writes times in UTC. The page's script words them for the reader's zone and keeps them current, so time passing changes no page.
func clock(style, layout string) func(*timestamppb.Timestamp) template.HTML {
	return func(stamp *timestamppb.Timestamp) template.HTML {
		when := stamp.AsTime()
		return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s">%s UTC</time>`, style, when.Format(time.RFC3339), when.Format(layout)))
	}
}

// sentence starts one of the hub's messages with a capital.
func sentence(text string) string {
	text = report.Plain(text)
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

var commitID = regexp.MustCompile(`\b([0-9a-f]{7})[0-9a-f]{33}\b`)

// reason fits the reason for a move into a list.
func reason(text string) string { return commitID.ReplaceAllString(report.Clip(text, 400), "$1") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// cost is a dash until an agent has given one.
func cost(usage *pb.Usage) string {
	if usage == nil || usage.CostUsd == nil {
		return "–"
	}
	return report.Cost(usage)
}

func tokens(usage *pb.Usage) string {
	switch total := usage.GetInputTokens() + usage.GetOutputTokens(); {
	case total == 0:
		return "no tokens reported"
	case total < 1e4:
		return fmt.Sprintf("%.0f tokens", total)
	case total < 999_500:
		return fmt.Sprintf("%.0fk tokens", total/1e3)
	default:
		return fmt.Sprintf("%.1fM tokens", total/1e6)
	}
}

func length(d time.Duration) string {
	switch seconds := int(d.Seconds()); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%dm %02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh %02dm", seconds/3600, seconds/60%60)
	}
}

package web

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestABriefKeepsItsMarkupAndLinksAsText(t *testing.T) {
	got, err := markdown("## Do\n\n<script>x()</script>\n\n**Use** <b> [here](javascript:x) ![](//other.example/p.png)\n\n| a |\n|--:|\n| 1 |")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the brief", strings.ReplaceAll(string(got), "\n", ""), "<h2>Do</h2><p>&lt;script&gt;x()&lt;/script&gt;</p>"+
		"<p><strong>Use</strong> &lt;b&gt; [here](javascript:x) ![](//other.example/p.png)</p>"+
		"<table><thead><tr><th>a</th></tr></thead><tbody><tr><td>1</td></tr></tbody></table>")
	got, _ = markdown(strings.Repeat("<i>", maxMarkdown))
	wantEqual(t, "a very long brief", string(got), "<pre>"+strings.Repeat("&lt;i&gt;", maxMarkdown)+"</pre>")
}

func TestABriefLosesNothingOfANameOrAPattern(t *testing.T) {
	const names = "pkg/__init__.py, _private_ and *.go, src/**/*.ts or lib/**/x, **/a and b/**, a*b*c"
	got, _ := markdown("**Files:** " + names)
	wantEqual(t, "the brief", string(got), "<p><strong>Files:</strong> "+names+"</p>\n")
}

func TestALogIsCleanedAcrossChunksAndCutAtALine(t *testing.T) {
	log := tail{grown: newSignal()}
	for _, b := range []byte("\x1b[31m红\x1b[0m\r\n") {
		_, _ = log.Write([]byte{b})
	}
	wantEqual(t, "the log", log.text(), "红\n")
	const line = "ten bytes\n"
	_, _ = log.Write([]byte(strings.Repeat(line, maxTail)))
	wantEqual(t, "the long log", log.text(), "…\n"+strings.Repeat(line, maxTail/len(line)))
}

func TestALogOutlastsAnUnendedEscapeAndKeepsTheLastOfAProgressLine(t *testing.T) {
	log := tail{grown: newSignal()}
	_, _ = log.Write([]byte("10%\r50%\r100%\r\x1b[K\r\nkilled in \x1b]8;;a link\nthe next job\n7%\r"))
	wantEqual(t, "the log", log.text(), "100%\nkilled in \nthe next job\n7%")
}

func TestTokensThatRoundUpToAMillionAreShownAsOne(t *testing.T) {
	wantEqual(t, "the count", tokens(&pb.Usage{InputTokens: 999_710}), "1.0M tokens")
}

func TestTheCacheKeepsWhatWasUsedLast(t *testing.T) {
	cache := recent[int, string]{most: 32}
	*cache.at(0), *cache.at(1) = "often", "once"
	for key := 2; key <= cache.most; key++ {
		cache.at(key)
		wantEqual(t, "the value in use", *cache.at(0), "often")
	}
	wantEqual(t, "the value used longest ago", *cache.at(1), "")
}

func TestSessionsEndWithAgeAndNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newSessions()
		other, first := all.begin(nil, &pb.Identity{Name: "other"}, false), all.begin(nil, &pb.Identity{Name: "one"}, false)
		time.Sleep(time.Hour)
		var last *session
		for range maxSessions {
			last = all.begin(nil, first.who, false)
		}
		alive := func() []bool {
			synctest.Wait()
			return []bool{all.find(first.id) != nil, all.find(other.id) != nil, all.find(last.id) != nil}
		}
		wantEqual(t, "alive after many logins", alive(), []bool{false, true, true})
		time.Sleep(sessionLife - time.Hour)
		wantEqual(t, "alive after a week", alive(), []bool{false, false, true})
	})
}

func TestARedirectNeverLeavesTheSite(t *testing.T) {
	for _, path := range []string{"", "runs", "https://other.example/", "//other.example", `/\other.example`, "/\t/other.example", `/a/../\other.example`} {
		wantEqual(t, path, ownPath(path), "/")
	}
	wantEqual(t, "a page", ownPath("/runs/r1?only=bad"), "/runs/r1?only=bad")
}

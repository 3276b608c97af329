package live

import (
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestWhatIsTypedBecomesAnAnswer(t *testing.T) {
	question, gate, confirm := &pb.Question{Type: "question"}, &pb.Question{Gate: "land"}, &pb.Question{Type: "confirm"}
	for name, c := range map[string]struct {
		asked *pb.Question
		// typed has a bar where one read of the terminal ends.
		typed            string
		step             step
		decision, answer string
	}{
		"text":                            {question, "Use Redis.\n", answered, "", "Use Redis."},
		"a no is only text to a question": {question, "no\n", answered, "", "no"},
		"Enter alone":                     {question, "\n| \n", wantAnswer, "", ""},
		"Ctrl-D":                          {question, "\x04", putOff, "", ""},
		"Ctrl-D within a line":            {question, "abc\x01\x04\n", answered, "", "bc"},
		"erasing Chinese":                 {question, "三十天\x7f分钟\n", answered, "", "三十分钟"},
		"keys split between reads":        {question, "\xe4\xb8|\x89c\x1b[|Db\n", answered, "", "三bc"},
		"editing":                         {question, "junk\x15one two \x17three\x1b[H\x1b[3~O\x1b[F!\x1b[A\n", answered, "", "One three!"},
		"pasted lines":                    {question, "one\ntwo|\n", answered, "", "one\ntwo"},
		"a marked paste waits for Enter":  {question, "\x1b[200~one\n|two\n|\x1b|[201~|three\n", answered, "", "one\ntwo\nthree"},
		"approval":                        {gate, " Y \n", answered, "approve", ""},
		"approval in Chinese":             {confirm, "同意。\n", answered, "approve", ""},
		"more than a yes is not guessed":  {gate, "yes, but not that\n", wantDecision, "", ""},
		"a rejection needs its reason":    {gate, "n\n|\n", wantReason, "", ""},
		"rejection":                       {confirm, "no\nIt drops the table.\n", answered, "reject", "It drops the table."},
	} {
		p := &prompt{question: c.asked, step: firstStep(c.asked)}
		for keys := range strings.SplitSeq(c.typed, "|") {
			p.take([]byte(keys))
		}
		if p.step != c.step || p.reply.GetDecision() != c.decision || p.reply.GetAnswer() != c.answer {
			t.Errorf("%s: at step %d with %v", name, p.step, p.reply)
		}
	}
}

func TestTheRestOfAnAnswerDoesNotGoToTheNextQuestion(t *testing.T) {
	p := &prompt{question: &pb.Question{Gate: "land"}, step: wantEnter}
	if p.take([]byte("yes\n")); p.step != wantDecision || p.reply != nil {
		t.Errorf("at step %d with %v", p.step, p.reply)
	}
}

func TestALongLineScrollsWithItsCursor(t *testing.T) {
	var e editor
	for _, r := range "会话应该保存三十分钟" {
		e.press(string(r))
	}
	if line, column := e.draw(10); line != "…三十分钟" || column != 9 {
		t.Errorf("at its end it is %q, with the cursor at %d", line, column)
	}
	e.press("\x01")
	e.press("\x1b[C")
	if line, column := e.draw(10); line != "会话应该…" || column != 2 {
		t.Errorf("near its start it is %q, with the cursor at %d", line, column)
	}
}

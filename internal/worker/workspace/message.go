package workspace

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
)

const maxMessage = 64 << 10

// Message is what a commit's message is chosen from. The first of these that is not empty and that the hooks accept is taken.
type Message struct {
	// Proposed is from the agent's report. If the hooks refuse it, the agent is asked again.
	Proposed string
	// Earlier is the message of the task's last round, which a fixer's own commit does not replace.
	Earlier string
	// Own is that of the agent's first commit.
	Own string
	// Title is Felloe's own wording.
	Title string
	// Example is a message of the branch, whose style Title may take. It is empty for a task, which must not borrow another's ticket.
	Example   string
	CoAuthors []*pb.Author
	// Mask, if set, hides secrets.
	Mask func(string) string
}

func (m Message) hide(text string) string {
	if m.Mask == nil {
		return text
	}
	return m.Mask(text)
}

// first returns the message for a repository with no hook to ask.
func (m Message) first() string { return m.candidates(nil)[0] }

var (
	conventional = regexp.MustCompile(`^(feat|fix|chore|docs|test|refactor|perf|build|ci|style|revert)(\([^)]*\))?!?: `)
	// marks are the tickets, tags and emoji that conventions put around a subject.
	marksBefore = regexp.MustCompile(`^((\[[^\]]+\]:?|:\w+:|[A-Z][A-Z\d]+-\d+:?|#\d+:?|[\w./()!-]+(:| \|)|\p{So}\x{FE0F}?) +)*`)
	marksAfter  = regexp.MustCompile(`( +[(\[]?([A-Z][A-Z\d]+-\d+|#\d+)[)\]]?)*$`)
	// Gerrit refuses two commits with one id.
	changeID   = regexp.MustCompile(`(?m)^Change-Id: .*\n?`)
	taskNumber = regexp.MustCompile(`^Task \S+: `)
)

// candidates returns the messages to try, in order. signer is who signs one off, if a hook turns out to want that.
func (m Message) candidates(signer *pb.Author) []string {
	texts := []string{m.Proposed}
	if tidy(m.Proposed) == "" {
		texts = append([]string{m.Earlier, m.Own}, m.restyled()...)
	}
	var all []string
	for _, text := range texts {
		if text = m.hide(tidy(text)); text != "" {
			all = append(all, withTrailers(text, "Co-authored-by", m.CoAuthors...))
		}
	}
	if signer != nil && tidy(m.Proposed) == "" {
		for _, text := range slices.Clone(all) {
			all = append(all, withTrailers(text, "Signed-off-by", signer))
		}
	}
	return slices.Compact(all)
}

// restyled returns Title as it is, and in the forms that a repository's convention may ask for.
func (m Message) restyled() []string {
	title := cmp.Or(tidy(m.Title), "Change files")
	plain := taskNumber.ReplaceAllString(title, "")
	initial, size := utf8.DecodeRuneInString(plain)
	lower := string(unicode.ToLower(initial)) + plain[size:]
	subject, body, _ := strings.Cut(m.Example, "\n")
	forms := []string{title, "chore: " + lower}
	if conventional.MatchString(subject) && !strings.HasPrefix(title, "Merge ") {
		slices.Reverse(forms)
	}
	if m.Example == "" {
		return append(forms, shorten(forms[1]))
	}
	before, after := marksBefore.FindString(subject), marksAfter.FindString(subject)
	// The last is sure to pass, if the example did.
	return append(forms, conventional.ReplaceAllString(before, "chore$2: ")+lower+after, before+plain+after, shorten(before+lower), subject+"\n\n"+title+".\n"+changeID.ReplaceAllString(body, ""))
}

// shorten cuts a subject to the length that the strictest conventions allow, between words where it can.
func shorten(subject string) string {
	const most = 50
	runes := []rune(subject)
	if len(runes) <= most {
		return subject
	}
	cut := string(runes[:most])
	if space := strings.LastIndex(cut, " "); space > most/2 {
		return cut[:space]
	}
	return cut
}

// tidy keeps an agent's text from moving a terminal's cursor in git log, or posing as a checkpoint.
func tidy(message string) string {
	message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, strings.ReplaceAll(message, git.CheckpointTrailer, "")))
}

var endsInTrailers = regexp.MustCompile(`\n(\n[\w-]+: .*)+$`)

func withTrailers(message, key string, people ...*pb.Author) string {
	for _, person := range people {
		trailer := strings.Join(strings.Fields(tidy(key+": "+person.GetName()+" <"+person.GetEmail()+">")), " ")
		switch {
		case strings.Contains(message, trailer):
		case endsInTrailers.MatchString(message):
			message += "\n" + trailer
		default:
			message += "\n\n" + trailer
		}
	}
	return message
}

package web

import (
	"crypto/rand"
	"crypto/subtle"
	"html/template"
	"slices"
	"sync"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/client"
)

const (
	homePrefix  = "/s/"
	sessionLife = 7 * 24 * time.Hour
	// maxSessions is how many browsers one token may be logged in on. One more ends the oldest.
	maxSessions = 16
	// maxEnded is for how many sessions the reason of their end is kept.
	maxEnded = 4096
)

// session is one browser's login. The token stays here; the browser holds only the id.
type session struct {
	id string
	// home is the secret path under which its pages and its cookie are. Browsers send a cookie to every port
	// of its host, so only a path that no other server can know keeps it from them.
	home string
	// templates write links under home.
	templates *template.Template

	hub   *client.Client
	who   *pb.Identity
	timer *time.Timer
	// dialled says that hub was made for this session, and ends with it.
	dialled bool
	ended   chan struct{}
}

type endedSession struct {
	home string
	why  absence
}

// sessions holds the logins, and the one-time links that have not been used.
type sessions struct {
	mu     sync.Mutex
	byHome map[string]*session
	// gone is oldest first.
	gone []endedSession
	// byName is oldest first.
	byName map[string][]*session
	// links maps a code to the page that it leads to.
	links map[string]string
}

func newSessions() *sessions {
	return &sessions{byHome: map[string]*session{}, byName: map[string][]*session{}, links: map[string]string{}}
}

func (all *sessions) begin(hub *client.Client, who *pb.Identity, dialled bool) *session {
	home := homePrefix + rand.Text()
	s := &session{id: rand.Text(), home: home, templates: parseTemplates(home), hub: hub, who: who, dialled: dialled, ended: make(chan struct{})}
	all.mu.Lock()
	defer all.mu.Unlock()
	if same := all.byName[who.GetName()]; len(same) == maxSessions {
		all.endLocked(same[0], displaced)
	}
	s.timer = time.AfterFunc(sessionLife, func() { all.end(s, tooOld) })
	all.byHome[home], all.byName[who.GetName()] = s, append(all.byName[who.GetName()], s)
	return s
}

// find returns the session that has a home and one of some ids, or why there is none.
func (all *sessions) find(home string, ids ...string) (*session, absence) {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byHome[home]
	if s != nil && slices.ContainsFunc(ids, s.hasID) {
		return s, ""
	}
	if s != nil || home == "" {
		return nil, stranger
	}
	if i := slices.IndexFunc(all.gone, func(ended endedSession) bool { return ended.home == home }); i >= 0 {
		return nil, all.gone[i].why
	}
	return nil, restarted
}

func (s *session) hasID(id string) bool {
	return subtle.ConstantTimeCompare([]byte(id), []byte(s.id)) == 1
}

func (all *sessions) end(s *session, why absence) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.endLocked(s, why)
}

func (all *sessions) endAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byHome {
		all.endLocked(s, restarted)
	}
}

func (all *sessions) endLocked(s *session, why absence) {
	if all.byHome[s.home] == nil {
		return
	}
	delete(all.byHome, s.home)
	all.gone = append(all.gone[max(0, len(all.gone)+1-maxEnded):], endedSession{s.home, why})
	name := s.who.GetName()
	all.byName[name] = slices.DeleteFunc(all.byName[name], func(other *session) bool { return other == s })
	s.timer.Stop()
	close(s.ended)
	if s.dialled {
		_ = s.hub.Close() // It fails only when closed twice.
	}
}

func (all *sessions) invite(target string) (code string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	code = rand.Text()
	all.links[code] = target
	return code
}

func (all *sessions) redeem(code string) (target string, valid bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	target, valid = all.links[code]
	delete(all.links, code)
	return target, valid
}

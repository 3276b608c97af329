package web

import (
	"crypto/rand"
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

// sessions holds the logins, and the one-time links that have not been used.
type sessions struct {
	mu   sync.Mutex
	byID map[string]*session
	// byName is oldest first.
	byName map[string][]*session
	// links maps a code to the page that it leads to.
	links map[string]string
}

func newSessions() *sessions {
	return &sessions{byID: map[string]*session{}, byName: map[string][]*session{}, links: map[string]string{}}
}

func (all *sessions) begin(hub *client.Client, who *pb.Identity, dialled bool) *session {
	home := homePrefix + rand.Text()
	s := &session{id: rand.Text(), home: home, templates: parseTemplates(home), hub: hub, who: who, dialled: dialled, ended: make(chan struct{})}
	all.mu.Lock()
	defer all.mu.Unlock()
	if same := all.byName[who.GetName()]; len(same) == maxSessions {
		all.endLocked(same[0])
	}
	s.timer = time.AfterFunc(sessionLife, func() { all.end(s) })
	all.byID[s.id], all.byName[who.GetName()] = s, append(all.byName[who.GetName()], s)
	return s
}

func (all *sessions) find(id string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

func (all *sessions) end(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.endLocked(s)
}

func (all *sessions) endAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byID {
		all.endLocked(s)
	}
}

func (all *sessions) endLocked(s *session) {
	if all.byID[s.id] == nil {
		return
	}
	delete(all.byID, s.id)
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

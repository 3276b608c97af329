package check

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/felloe-hq/felloe/internal/worker/mask"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

// secrets are the parts of a request that must not show, even when a server echoes them.
type secrets []string

func (s *secrets) add(values ...string) { *s = append(*s, values...) }

func (s *secrets) addURL(target *url.URL) {
	s.add(target.RawQuery)
	for _, values := range target.Query() {
		s.add(values...)
	}
	if user := target.User; user != nil {
		password, _ := user.Password()
		s.add(cmp.Or(password, user.Username()), base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
}

// expand replaces each ${NAME} in a header's value from an environment, and notes the values as secret.
func (s *secrets) expand(template string, environ []string) (value string, err error) {
	value = regexp.MustCompile(`\$\{\w+\}`).ReplaceAllStringFunc(template, func(reference string) string {
		name := reference[2 : len(reference)-1]
		for _, entry := range environ {
			if found, ok := strings.CutPrefix(entry, name+"="); ok {
				s.add(found)
				return found
			}
		}
		err = fmt.Errorf("%s is not set, or not allowed: set it in the worker's environment, and list it under env in worker.yaml (for a local run, felloe.yaml will do)", name)
		if proc.Withheld(name) {
			err = fmt.Errorf("%s is never given to checks: use a variable of another name", name)
		}
		return ""
	})
	return value, err
}

func (s secrets) redact(text string) string { return mask.New(s...).Text(text) }

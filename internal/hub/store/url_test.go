package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAURLThatCouldShowItsPasswordIsRefused(t *testing.T) {
	for _, url := range []string{
		"postgres://ann:se@cret@db/felloe", "postgres://ann:123/secret@db/felloe", "postgres://db?password=se@cret",
		"postgres://ann:secret%zz@db/felloe", "postgres://ann:secret@db:port/felloe", "postgres://ann:secret@db/felloe?sslmode=maybe",
		"host=db password=secret", "mysql://ann:secret@db/felloe",
	} {
		if _, err := ParsePostgres(url); !errors.Is(err, ErrBadURL) {
			t.Errorf("%s: got %v", url, err)
		}
	}
	for _, url := range []string{"postgres://ann:se%40cret@db:5432/felloe", "postgresql://db:5432/felloe?password=se%40cret"} {
		db, err := ParsePostgres(url)
		if err != nil {
			t.Fatal(err)
		}
		if same(t, db.config.Password, "se@cret"); strings.Contains(fmt.Sprintf("%v %+v %#v", db, db, db), "cret") {
			t.Errorf("%s prints its password", url)
		}
	}
}

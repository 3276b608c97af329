package archive_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/archive"
)

const content = "the records\n"

func written(t *testing.T) []byte {
	var whole bytes.Buffer
	file := filepath.Join(t.TempDir(), "file")
	expect.OK(t, os.WriteFile(file, []byte(content), 0o600))
	w, err := archive.NewWriter(&whole, "v1")
	expect.OK(t, err)
	expect.OK(t, errors.Join(w.Add("folder/file", file), w.Close()))
	return whole.Bytes()
}

// extracted returns the one file of an archive, and leaves dir empty again.
func extracted(t *testing.T, dir string, data []byte) (string, error) {
	expect.OK(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	if _, err := archive.Extract(t.Context(), bytes.NewReader(data), dir); err != nil {
		return "", err
	}
	text, err := os.ReadFile(filepath.Join(dir, "folder", "file"))
	return string(text), err
}

func TestNoCutAndNoChangedByteGoesUnnoticed(t *testing.T) {
	whole, dir := written(t), t.TempDir()
	if got, err := extracted(t, dir, whole); got != content {
		t.Fatalf("the whole archive gives %q, %v", got, err)
	}
	for i := range whole {
		if _, err := extracted(t, dir, whole[:i]); !errors.Is(err, archive.ErrUnusable) {
			t.Errorf("cut to %d of %d bytes: %v", i, len(whole), err)
		}
		changed := slices.Clone(whole)
		changed[i] ^= 0x10
		// A few bits, such as those of gzip's own date, mean nothing.
		if got, err := extracted(t, dir, changed); !errors.Is(err, archive.ErrUnusable) && got != content {
			t.Errorf("with byte %d changed: %q, %v", i, got, err)
		}
	}
}

func TestOtherArchivesAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		first, manifest string
		entry           tar.Header
		want            string
	}{
		"of something else":   {"README", "hello", tar.Header{Name: "file"}, `not written by "hub backup"`},
		"of another program":  {"manifest.json", `{"name": "x"}`, tar.Header{Name: "file"}, `not written by "hub backup"`},
		"of a newer hub":      {"manifest.json", `{"format": 2, "hubVersion": "v9", "more": 1}`, tar.Header{Name: "file"}, "hub v9 wrote it in format 2"},
		"with a path outside": {"manifest.json", `{"format": 1}`, tar.Header{Name: "../file"}, "no plain file"},
		"with a link":         {"manifest.json", `{"format": 1}`, tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}, "no plain file"},
	} {
		var data bytes.Buffer
		zipped := gzip.NewWriter(&data)
		files := tar.NewWriter(zipped)
		expect.OK(t, files.WriteHeader(&tar.Header{Name: c.first, Size: int64(len(c.manifest))}))
		_, err := files.Write([]byte(c.manifest))
		expect.OK(t, errors.Join(err, files.WriteHeader(&c.entry), files.Close(), zipped.Close()))
		if _, err := extracted(t, t.TempDir(), data.Bytes()); !errors.Is(err, archive.ErrUnusable) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("an archive %s: %v", name, err)
		}
	}
}

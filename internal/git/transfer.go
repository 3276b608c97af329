package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// maxPacks is how many packs one of Felloe's repositories gathers before the small ones are joined.
	maxPacks = 48

	// oddities are faults that old versions of git and converters left in real histories, and that harm nothing.
	oddities = "badDate=ignore,badDateOverflow=ignore,badEmail=ignore,badFilemode=ignore,badName=ignore," +
		"badTimezone=ignore,missingEmail=ignore,missingNameBeforeEmail=ignore,missingSpaceBeforeDate=ignore," +
		"missingSpaceBeforeEmail=ignore,multipleAuthors=ignore,zeroPaddedDate=ignore,zeroPaddedFilemode=ignore"

	// allocationLimit stops a small delta from growing into all of the machine's memory. Git streams large files, and makes no deltas of them.
	allocationLimit = "GIT_ALLOC_LIMIT=1g"

	// quarantinePrefix names the folders of packs on their way in. By it, git gc knows to remove one that a crash leaves.
	quarantinePrefix = "tmp_objdir-felloe-"

	// emptyPackHeader opens a pack of version 2 with no objects.
	emptyPackHeader = "PACK\x00\x00\x00\x02\x00\x00\x00\x00"
)

// ErrBadPack means that a pack was refused for what it holds or lacks.
var ErrBadPack = errors.New("the pack is damaged or incomplete")

// Shipment describes a pack: what leads to Wants and not to Haves, in a history that ends at Cuts.
type Shipment struct{ Wants, Haves, Cuts []Commit }

// Pack writes a thin pack of what leads to wants and not to haves. Haves that are missing here are ignored.
func (r *Repo) Pack(ctx context.Context, w io.Writer, wants, haves []Commit) error {
	return r.Ship(ctx, w, Shipment{Wants: wants, Haves: haves})
}

// Ship is Pack for a history that may be cut off.
func (r *Repo) Ship(ctx context.Context, w io.Writer, s Shipment) error {
	err := validate(slices.Concat(s.Wants, s.Cuts)...)
	if err != nil {
		return err
	}
	if s.Haves, err = r.Known(ctx, s.Haves); err != nil {
		return err
	}
	if r.isPartial() {
		// To make a pack thin, git would download the older versions of its files.
		return r.git.ship(ctx, w, s, "--no-thin")
	}
	return r.git.ship(ctx, w, s, "--thin")
}

func (g runner) pack(ctx context.Context, w io.Writer, wants, haves []Commit) error {
	return g.ship(ctx, w, Shipment{Wants: wants, Haves: haves}, "--thin")
}

func (g runner) ship(ctx context.Context, w io.Writer, s Shipment, thinness string) error {
	revisions := strings.NewReader(lines("--shallow ", s.Cuts) + lines("", s.Wants) + lines("^", s.Haves))
	return g.stream(ctx, revisions, w, "pack-objects", "--quiet", "--revs", thinness, "--delta-base-offset", "--stdout")
}

// Unpack checks a pack and adds it to the repository, which then has wants and
// all their history on disk. The objects arrive all at once or not at all.
func (r *Repo) Unpack(ctx context.Context, pack io.Reader, wants ...Commit) error {
	return r.Receive(ctx, pack, wants, nil)
}

// Receive is Unpack for a pack that may leave out the parents of some cuts. The user's repository must have those parents.
func (r *Repo) Receive(ctx context.Context, pack io.Reader, wants, cuts []Commit) error {
	if err := validate(slices.Concat(wants, cuts)...); err != nil {
		return err
	}
	own, err := r.Cuts()
	if err != nil {
		return err
	}
	shallow := len(own)+len(cuts) > 0
	quarantine, err := os.MkdirTemp(r.objectDir(), quarantinePrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(quarantine)
	// Not the folder itself, which git makes again when it is missing.
	witness := filepath.Join(quarantine, "in-use")
	if err := os.WriteFile(witness, nil, 0o600); err != nil {
		return err
	}
	blame := func(err error) error {
		if _, gone := os.Stat(witness); gone != nil {
			return fmt.Errorf("the pack was cleared away on its way in, as by a hub that took over: %w", gone)
		}
		if err = blamePack(err); shallow && !r.owned && errors.Is(err, ErrBadPack) {
			return fmt.Errorf("the commits build on history that this clone lacks: run `git fetch`, with --unshallow in a shallow clone, and try again (%w)", err)
		}
		return err
	}
	g := r.git.writingTo(quarantine, r.objectDir())
	if shallow && r.owned {
		if g, err = g.assumingCuts(quarantine, slices.Concat(own, cuts)); err != nil {
			return blame(err)
		}
	}

	buffered := bufio.NewReader(pack)
	header, err := buffered.Peek(len(emptyPackHeader))
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read the pack: %w", err)
	}
	hasObjects := len(header) > 0 && string(header) != emptyPackHeader
	if len(header) > 0 {
		// With --strict, whatever any object refers to must be in the pack or in the repository.
		rigor := "--strict=" + oddities
		if r.isPartial() {
			rigor = "--fsck-objects"
		}
		if err := g.with(allocationLimit).stream(ctx, buffered, io.Discard, "index-pack", "--stdin", "--fix-thin", rigor); err != nil {
			return blame(err)
		}
	}
	if err := r.checkComplete(ctx, g, wants); err != nil {
		return blame(err)
	}
	if !hasObjects {
		return nil
	}
	if from := filepath.Join(quarantine, "pack"); shallow && r.owned {
		err = r.admitWithCuts(ctx, g, from, cuts)
	} else {
		err = r.admit(from)
	}
	if err != nil {
		return err
	}
	// The objects are safe whether or not this works, and the next pack tries again.
	_ = r.tidy(ctx)
	return nil
}

// DropUnfinishedPacks frees the disk of transfers that a crash cut short. One that is under way fails, and can be repeated.
func (r *Repo) DropUnfinishedPacks() {
	folders, _ := fs.Glob(os.DirFS(r.objectDir()), quarantinePrefix+"*")
	for _, folder := range folders {
		_ = os.RemoveAll(filepath.Join(r.objectDir(), folder)) // It harms nothing, and the next start tries again.
	}
}

func blamePack(err error) error {
	if _, refused := errors.AsType[*Error](err); refused && !errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w: %w", ErrBadPack, err)
	}
	return err
}

func (r *Repo) checkComplete(ctx context.Context, g runner, wants []Commit) error {
	if len(wants) == 0 {
		return nil
	}
	found, err := g.lookUp(ctx, lines("", wants))
	if err != nil {
		return err
	}
	if len(found) != len(wants) {
		return fmt.Errorf("%w: it lacks a commit that it should bring", ErrBadPack)
	}
	if r.owned {
		return nil
	}
	// Elsewhere an object that no ref reaches may have lost its history, as after an interrupted fetch.
	_, err = g.feed(ctx, lines("", wants), "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all")
	return err
}

// admit moves a checked pack into the repository. Git sees it only once its index is there, so that goes last.
func (r *Repo) admit(from string) error {
	files, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	to := filepath.Join(r.objectDir(), "pack")
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	// What a partial clone downloaded during the checks is here too, marked by a .promisor file.
	for _, extension := range []string{".promisor", ".pack", ".rev", ".idx"} {
		for _, file := range files {
			if filepath.Ext(file.Name()) != extension {
				continue
			}
			if err := os.Rename(filepath.Join(from, file.Name()), filepath.Join(to, file.Name())); err != nil {
				return err
			}
		}
	}
	return syncPaths(to)
}

// tidy joins small packs once there are many, since each slows every command.
// It drops no object, and rewrites a large pack only when the others rival it.
func (r *Repo) tidy(ctx context.Context) error {
	if !r.owned || !r.tidying.TryLock() {
		return nil
	}
	defer r.tidying.Unlock()
	files, err := os.ReadDir(filepath.Join(r.objectDir(), "pack"))
	packs := slices.DeleteFunc(files, func(file fs.DirEntry) bool { return filepath.Ext(file.Name()) != ".idx" })
	if err != nil || len(packs) <= maxPacks {
		return err
	}
	// Without --keep-unreachable, git would rewrite the list of cuts, and drop one whose commit is about to arrive.
	_, err = r.git.run(ctx, "repack", "--quiet", "--geometric=2", "-d", "--keep-unreachable", "-n", "--no-write-bitmap-index")
	return err
}

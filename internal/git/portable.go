package git

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const portableFile = "checkout.json"

// portable is the part of a profile that may leave the person's machine. It travels as the one file of a commit.
type portable struct {
	Config                                 [][2]string
	Excludes, Attributes, GlobalAttributes string
	Refs                                   []portableRef
	SymbolicRefs                           map[string]string
}

type portableRef struct {
	Name   string
	Commit Commit
	// Tag is the object of an annotated tag, since only commits are uploaded.
	Tag []byte `json:",omitempty"`
}

// portableSetting matches settings that hold no secret, and that make Felloe's own git run no command.
var portableSetting = regexp.MustCompile(`^(remote\.[^\n]+\.(url|fetch)|core\.(autocrlf|eol|hookspath)|felloe\.skiphook)$`)

// Snapshot makes a commit that tells workers elsewhere what they need of this checkout. It has the tags and
// branches in the history of head and of the default branch, so uploading it gives away no other work.
func (r *Repo) Snapshot(ctx context.Context, head Commit) (Commit, error) {
	policy, err := r.readPolicy(ctx, Source{})
	if err != nil {
		return "", err
	}
	p := policy.profile
	described := portable{Excludes: p.excludes, Attributes: p.attributes, GlobalAttributes: p.globalAttributes, SymbolicRefs: p.symbolicRefs}
	for _, s := range p.config.matching(portableSetting) {
		described.Config = append(described.Config, [2]string{s.key, s.value})
	}
	if p.hooksInTree != "" {
		described.Config = append(described.Config, [2]string{"core.hookspath", p.hooksInTree})
	}
	main := strings.TrimPrefix(p.symbolicRefs["refs/remotes/origin/HEAD"], "refs/remotes/origin/")
	var names strings.Builder
	for _, branch := range []string{cmp.Or(main, "main"), cmp.Or(main, "master")} {
		names.WriteString(branchPrefix + branch + "\nrefs/remotes/origin/" + branch + "\n")
	}
	tips, err := r.git.lookUp(ctx, names.String())
	if err != nil {
		return "", err
	}
	tips = distinct(append([]Commit{head}, tips...))
	if described.Refs, err = r.refsWithin(ctx, tips); err != nil {
		return "", err
	}
	return r.commitSnapshot(ctx, described, tips)
}

func (r *Repo) refsWithin(ctx context.Context, tips []Commit) (refs []portableRef, err error) {
	// Each ref is a line and then, for an annotated tag, as many bytes as the line says.
	const format = "--format=%(refname) %(symref) %(objecttype) %(objectname) %(*objectname) %(raw:size)%0a%(if)%(*objectname)%(then)%(raw)%(end)"
	out, err := r.git.run(ctx, slices.Concat([]string{"for-each-ref", format}, strings.Fields(lines("--merged=", tips)), sharedRefs)...)
	for err == nil && out != "" {
		var line string
		line, out, _ = strings.Cut(out, "\n")
		fields := strings.Split(line, " ")
		ref := portableRef{Name: fields[0], Commit: Commit(cmp.Or(fields[4], fields[3]))}
		if fields[2] == "tag" {
			size, _ := strconv.Atoi(fields[5])
			ref.Tag, out = []byte(out[:size]), out[size:]
		}
		if out = out[len("\n"):]; fields[1] == "" {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// commitSnapshot gives the same commit for the same snapshot, so a resumed run uploads nothing new.
func (r *Repo) commitSnapshot(ctx context.Context, described portable, parents []Commit) (Commit, error) {
	encoded, err := json.Marshal(described)
	if err != nil {
		return "", err
	}
	blob, err := r.git.feed(ctx, string(encoded), "hash-object", "-w", "--no-filters", "--stdin")
	if err != nil {
		return "", err
	}
	tree, err := r.git.feed(ctx, fmt.Sprintf("%s blob %s\t%s\n", modeFile, strings.TrimSpace(blob), portableFile), "mktree")
	if err != nil {
		return "", err
	}
	const date = "2000-01-01T00:00:00Z"
	return r.git.with("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date).commitTree(ctx, treeID(strings.TrimSpace(tree)), "Describe a checkout", nil, parents...)
}

// adopt lays a snapshot under a profile. The refs are the snapshot's alone, less those whose commits the repository lacks.
func (r *Repo) adopt(ctx context.Context, p *profile, snapshot Commit) error {
	files, err := r.Files(ctx, snapshot, portableFile)
	if err != nil {
		return err
	}
	var described portable
	encoded, err := fs.ReadFile(files, portableFile)
	if err = cmp.Or(err, json.Unmarshal(encoded, &described)); err != nil {
		return fmt.Errorf("commit %s describes no checkout: %w", snapshot.Short(), err)
	}
	if p.borrowed == "" {
		for _, pair := range described.Config {
			p.config = append(p.config, setting{pair[0], pair[1]})
		}
		p.config = p.config.matching(portableSetting)
	}
	p.excludes, p.attributes, p.globalAttributes = p.excludes+described.Excludes, described.Attributes+p.attributes, described.GlobalAttributes+p.globalAttributes
	p.borrowed, p.symbolicRefs = "", described.SymbolicRefs
	if p.refs, err = r.adoptRefs(ctx, described.Refs); err != nil {
		return err
	}
	maps.DeleteFunc(p.symbolicRefs, func(name, target string) bool {
		return checkRef(name) != nil || !strings.Contains(p.refs, " "+target+"\n")
	})
	return nil
}

func (r *Repo) adoptRefs(ctx context.Context, refs []portableRef) (string, error) {
	var commits []Commit
	for _, ref := range refs {
		commits = append(commits, ref.Commit)
	}
	known, err := r.Known(ctx, distinct(commits))
	if err != nil {
		return "", err
	}
	slices.Sort(known)
	scratch, err := os.MkdirTemp(r.objectDir(), "tmp_tags-felloe-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	var packed, tagFiles strings.Builder
	for _, ref := range refs {
		if _, present := slices.BinarySearch(known, ref.Commit); !present || checkRef(ref.Name) != nil {
			continue
		}
		id := string(ref.Commit)
		if ref.Tag != nil {
			id = objectID("tag", ref.Tag)
			tagFiles.WriteString(id + "\n")
			if err := os.WriteFile(filepath.Join(scratch, id), ref.Tag, 0o600); err != nil {
				return "", err
			}
		}
		packed.WriteString(id + " " + ref.Name + "\n")
	}
	if tagFiles.Len() > 0 {
		g := r.git
		g.dir = scratch
		// Tags from old versions of git lack fields that new ones ask for.
		_, err = g.feed(ctx, tagFiles.String(), "hash-object", "-w", "-t", "tag", "--literally", "--no-filters", "--stdin-paths")
	}
	return packed.String(), err
}

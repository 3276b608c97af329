package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// FromBlueprint reads the plan that a program names or gives inline. The blueprint's path must be a path in fsys.
func FromBlueprint(fsys fs.FS, bp *pb.Blueprint, ctx *pb.BlueprintContext, opts Options) (*pb.Plan, error) {
	if bp.GetPath() == "" {
		return nil, errors.New("blueprint.path is missing; give the plan's folder or file")
	}
	if proto.Size(bp)+proto.Size(ctx) > MaxBytes {
		return nil, fmt.Errorf("the blueprint is larger than the limit of %d MiB; split it", MaxBytes>>20)
	}
	s := newReader(fsys, opts).newShelf()
	at, d, err := s.blueprintTasks(bp)
	if err != nil {
		return nil, err
	}
	var listed, purposes []string
	for i, document := range bp.Documents {
		name, inside := repositoryPath(document.File)
		if !inside {
			return nil, fmt.Errorf("blueprint.documents[%d]: %q is outside the blueprint's folder; give a path from there", i, document.File)
		}
		file := path.Join(at.dir, name)
		if info, err := fs.Stat(fsys, file); err != nil || info.IsDir() {
			s.warnings.add(place{file: s.show(file)}, "blueprint.documents lists this file, but there is none")
			continue
		}
		listed = append(listed, name)
		purposes = append(purposes, strings.TrimSuffix(fmt.Sprintf("- `%s`: %s", name, oneLine(document.Purpose)), ": "))
	}
	if len(purposes) > 0 {
		purposes = append([]string{"The plan's documents:\n"}, purposes...)
	}
	background, err := describeContext(ctx)
	if err != nil {
		return nil, err
	}
	d.preamble = paragraphs(background, strings.Join(purposes, "\n"), d.preamble)
	return s.assemble(at, d, listed)
}

func (s *shelf) blueprintTasks(bp *pb.Blueprint) (location, *draft, error) {
	name := path.Clean(bp.Path)
	info, err := s.stat(name)
	if err != nil {
		return location{}, nil, err
	}
	if len(bp.Tasks) == 0 {
		at, err := s.locateListed(name, bp.Documents)
		if err != nil {
			return at, nil, err
		}
		at.alone = at.alone && at.dir != name
		d, err := s.readTasks(at)
		return at, d, err
	}

	at := locationOf(path.Join(name, tasksFile))
	if at.files = nil; !info.IsDir() {
		at = locationOf(name)
		_, src, err := s.open(name, MaxBytes)
		if err != nil {
			return at, nil, err
		}
		s.put(relative(at.dir, name), src.text)
	}
	d := &draft{format: manifest}
	for i, t := range enough(bp.Tasks) {
		u, err := inlineUnit(t, i)
		if err != nil {
			return at, nil, err
		}
		d.units = append(d.units, u)
	}
	return at, d, nil
}

// locateListed is locate, except that a folder with no task file may list one under any name.
func (s *shelf) locateListed(name string, documents []*pb.BlueprintDocument) (location, error) {
	at, err := s.locate(name)
	if err == nil {
		return at, nil
	}
	for _, document := range documents {
		listed, inside := repositoryPath(document.GetFile())
		if file := path.Join(name, listed); inside && path.Dir(file) == name && !isSibling(listed) && s.holdsTasks(file, true) {
			return locationOf(file), nil
		}
	}
	return at, err
}

func inlineUnit(t *pb.BlueprintTask, position int) (*unit, error) {
	at := place{file: fmt.Sprintf("blueprint.tasks[%d]", position)}
	u := newUnit(oneLine(cleanText(t.GetId())), cleanText(t.GetTitle()), at)
	// It is written in no file.
	u.task.File = ""
	u.task.Description, u.task.Tier, u.task.SpecConstraints = cleanText(t.GetDescription()), t.GetTier(), distinct(t.GetSpecConstraints())
	for _, step := range t.GetSteps() {
		u.task.Steps = append(u.task.Steps, &pb.Step{Text: cleanText(step)})
	}
	for _, file := range t.GetFiles() {
		u.paths = append(u.paths, mention{file, at})
	}
	for _, criterion := range t.GetAcceptanceCriteria() {
		if text := cleanText(criterion); text != "" {
			u.accepts = append(u.accepts, mention{text, at})
		}
	}
	u.listed = t.GetDependencies() != nil
	for _, value := range t.GetDependencies().GetValues() {
		switch id := value.GetKind().(type) {
		case *structpb.Value_StringValue:
			u.dependencies = append(u.dependencies, dependency{id: id.StringValue, at: at})
		case *structpb.Value_NumberValue:
			u.dependencies = append(u.dependencies, dependency{id: strconv.FormatFloat(id.NumberValue, 'f', -1, 64), at: at})
		default:
			return nil, at.errorf("dependencies must be a list of task ids")
		}
	}
	return u, u.finishExplicit(position)
}

func describeContext(ctx *pb.BlueprintContext) (string, error) {
	var parts []string
	for _, item := range []struct {
		label string
		value *structpb.Value
	}{
		{"Project", structpb.NewStringValue(ctx.GetProjectName())},
		{"Form of the plan", structpb.NewStringValue(ctx.GetBlueprintForm())},
		{"Intent", ctx.GetIntentResult()},
		{"Earlier outputs", ctx.GetPreviousOutputs()},
	} {
		// Unlike protojson, encoding/json writes the same bytes every time.
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(item.value.AsInterface()); err != nil {
			return "", fmt.Errorf("read the blueprint's context: %w", err)
		}
		switch text := strings.TrimSpace(encoded.String()); {
		case item.value.GetStringValue() != "":
			parts = append(parts, item.label+": "+item.value.GetStringValue())
		case text != `""` && text != "null" && text != "{}" && text != "[]":
			parts = append(parts, item.label+": "+text)
		}
	}
	return paragraphs(parts...), nil
}

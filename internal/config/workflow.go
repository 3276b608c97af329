package config

import (
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// LoadWorkflow reads a file that holds one layer of a workflow. Only the hub, which has the layers below, can tell whether it is sound.
func LoadWorkflow(root fs.FS, name string) (*pb.Workflow, error) {
	text, err := readText(root, name)
	if err != nil {
		return nil, err
	}
	return parseWorkflow(name, ".", text)
}

func parseWorkflow(name, dir, text string) (*pb.Workflow, error) {
	top, err := parse(name, text)
	if err != nil || top.absent() {
		return &pb.Workflow{}, err
	}
	top.dir = dir
	return layer(top)
}

// layWorkflow lays a layer over that of the root's file. As between any two layers, states and stages replace, and the rest adds.
func (f *File) layWorkflow(v value, root fs.FS) error {
	over, err := f.projectWorkflow(v, root)
	if err != nil {
		return err
	}
	if under := f.Settings.GetWorkflow(); under != nil {
		if len(over.GetStates()) > 0 {
			under.States = nil
		}
		if len(over.GetStages()) > 0 {
			under.Stages = nil
		}
	}
	proto.Merge(f.Settings, &pb.RunSettings{Workflow: over})
	return nil
}

// projectWorkflow reads a layer that is written in place, or in the file named.
func (f *File) projectWorkflow(v value, root fs.FS) (*pb.Workflow, error) {
	if v.node.Kind != yaml.ScalarNode {
		return layer(v)
	}
	name, text, err := f.namedFile(v, root)
	if err != nil {
		return nil, err
	}
	return parseWorkflow(name, v.dir, text)
}

func layer(v value) (*pb.Workflow, error) {
	w := &pb.Workflow{}
	return w, v.fields(layerKeys(w))
}

var (
	nameForm  = form[string]{wordForm.schema, lowered}
	namesForm = form[[]string]{oneOrMany(wordForm.schema), names}

	workflowSchema = either(wordForm.schema, &jsonschema.Schema{Ref: "#/definitions/workflow"})
)

func layerKeys(w *pb.Workflow) []key {
	stagesForm := form[[]*pb.Stage]{oneOrMany(either(namesForm.schema, object(stageKeys(&pb.Stage{})))), stages}
	transitionSchema := either(&jsonschema.Schema{Enum: []any{"off", false}}, object(transitionKeys(&pb.TransitionRule{})))
	gateForm := form[*pb.Gate]{either(wordForm.schema, object(gateKeys(&pb.Gate{}))), gate}
	return []key{
		{"states", into(&w.States, namesForm), none, "All the states, replacing the pipeline's."},
		{"roles", into(&w.Roles, namesForm), none, "Roles to add."},
		{"stages", into(&w.Stages, stagesForm), none, "All the stages, replacing the pipeline's."},
		{"transitions", into(&w.Transitions, byOperation(transitionSchema, transition)), none, "For each operation, `off` or its states."},
		{"permissions", into(&w.Permissions, byOperation(namesForm.schema, permission)), none, "For each operation, who may make it: roles, `assignee` or `holder`."},
		{"gates", into(&w.Gates, list(gateForm)), none, "Where a person must approve."},
	}
}

func stageKeys(s *pb.Stage) []key {
	return []key{
		{"name", into(&s.Name, nameForm), required, "The stage's name."},
		{"role", into(&s.Role, nameForm), none, "Who does it, such as `agent.design`."},
		{"prompt", into(&s.Prompt, wordForm), none, "What its agent must deliver."},
	}
}

func transitionKeys(rule *pb.TransitionRule) []key {
	return []key{
		{"from", into(&rule.From, namesForm), none, "The states that it starts from, or `unfinished`."},
		{"to", into(&rule.To, nameForm), none, "The state that it leads to."},
	}
}

func gateKeys(g *pb.Gate) []key {
	return []key{
		{"before", into(&g.Before, suggesting(nameForm, "land", "finish")), required, "A stage, `land` or `finish`."},
		{"paths", into(&g.Paths, form[[]string]{oneOrMany(wordForm.schema), gatePaths}), none, "Ask only when these paths change."},
		{"when", into(&g.When, suggesting(nameForm, "alarms")), none, "`alarms` asks only for a task with an alarm."},
		{"type", into(&g.Type, suggesting(nameForm, "approval", "confirm")), is("approval"), "`approval` or `confirm`."},
		{"question", into(&g.Question, wordForm), none, "What to ask."},
		{"off", into(&g.Off, flagForm), is(false), "Drop the inherited gates at this point."},
	}
}

// lowered reads a name, in which letter case does not count.
func lowered(v value) (string, error) {
	name, err := v.word()
	return strings.ToLower(name), err
}

func separates(r rune) bool { return strings.ContainsRune(",，、", r) }

// names reads a list of names, also when they are written on one line with no brackets.
func names(v value) ([]string, error) {
	lines, err := each(v, lowered)
	return strings.FieldsFunc(strings.Join(lines, " "), func(r rune) bool { return separates(r) || unicode.IsSpace(r) }), err
}

func byOperation[T any](schema *jsonschema.Schema, read func(op string, v value) (T, error)) form[[]T] {
	return form[[]T]{mapOf(nil, schema), func(v value) (items []T, err error) {
		err = v.pairs(func(name, content value) error {
			op, err := lowered(name)
			if err != nil {
				return err
			}
			item, err := read(op, content)
			items = append(items, item)
			return err
		})
		return items, err
	}}
}

func transition(op string, v value) (*pb.TransitionRule, error) {
	rule := &pb.TransitionRule{Operation: op}
	if v.node.Kind == yaml.MappingNode {
		return rule, v.fields(transitionKeys(rule))
	}
	if on, err := v.flag(); err != nil || on {
		return nil, v.errorf(`must be {from: STATE, to: STATE}, with a space after each colon, or "off"`)
	}
	rule.Off = true
	return rule, nil
}

func permission(op string, v value) (*pb.Permission, error) {
	roles, err := names(v)
	return &pb.Permission{Operation: op, Roles: roles}, err
}

func stages(v value) ([]*pb.Stage, error) {
	groups, err := each(v, func(v value) (group []*pb.Stage, err error) {
		if v.node.Kind != yaml.MappingNode {
			bare, err := names(v)
			for _, name := range bare {
				group = append(group, &pb.Stage{Name: name})
			}
			return group, err
		}
		stage := &pb.Stage{}
		err = v.fields(stageKeys(stage))
		if err == nil && stage.GetName() == "" {
			err = v.errorf(`has a stage with no "name"`)
		}
		return []*pb.Stage{stage}, err
	})
	return slices.Concat(groups...), err
}

func gate(v value) (_ *pb.Gate, err error) {
	g := &pb.Gate{}
	if v.node.Kind != yaml.MappingNode {
		g.Before, err = lowered(v)
		return g, err
	}
	err = v.fields(gateKeys(g))
	if err == nil && g.GetBefore() == "" {
		err = v.errorf(`has a gate with no "before": give a stage, land or finish`)
	}
	return g, err
}

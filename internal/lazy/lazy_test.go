package lazy_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// A bad expression would otherwise show only when some input reached it.
func TestEveryConstantExpressionCompiles(t *testing.T) {
	positions, folders, users := token.NewFileSet(), map[string][]string{}, map[string]bool{}
	expect.OK(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if dir := filepath.Dir(path); err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			folders[dir] = append(folders[dir], path)
			if strings.Contains(string(expect.Must(os.ReadFile(path))), "lazy.Compile(") {
				users[dir] = true
			}
		}
		return err
	}))
	compiled := 0
	for dir := range users {
		var files []*ast.File
		for _, path := range folders[dir] {
			files = append(files, expect.Must(parser.ParseFile(positions, path, nil, 0)))
		}
		// Without the imports there are errors, but the package's own constants have their values.
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
		_, _ = (&types.Config{Error: func(error) {}}).Check(dir, positions, files, info)
		for _, file := range files {
			for node := range ast.Preorder(file) {
				call, isCall := node.(*ast.CallExpr)
				if !isCall || types.ExprString(call.Fun) != "lazy.Compile" || info.Types[call.Args[0]].Value == nil {
					continue
				}
				compiled++
				if _, err := regexp.Compile(constant.StringVal(info.Types[call.Args[0]].Value)); err != nil {
					t.Errorf("%s: %v", positions.Position(call.Pos()), err)
				}
			}
		}
	}
	if t.Log(compiled, "expressions"); compiled == 0 {
		t.Error("none was found")
	}
}

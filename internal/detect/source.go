package detect

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

const sourceEndings = `.go .rs .c .h .cc .cpp .cxx .hpp .m .mm .swift .zig .nim .java .kt .scala .groovy .clj .cs .fs .vb
	.js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .astro .py .rb .php .pl .pm .lua .r .jl .dart .ex .exs .erl .hs .ml .sh .bash .ps1 .sol
	.zsh .fish .bat .tcl .elm .cljs .f90 .cu .asm .cr .gleam .sv .vhd .sql .tf`

// IsSource reports whether a file's name is that of program code.
func IsSource(name string) bool {
	return slices.Contains(strings.Fields(sourceEndings), strings.ToLower(path.Ext(name)))
}

// IsCode is IsSource, and also knows a script that has no ending by its first line.
func IsCode(root fs.FS, name string) bool {
	return IsSource(name) || path.Ext(name) == "" && strings.HasPrefix((&folder{root: root}).read(name), "#!")
}

// FirstSource returns a file of the project's own code, or nothing when it has none.
// Installed dependencies do not count, nor do dot folders, since tools such as Spec Kit keep their scripts there.
func FirstSource(root fs.FS) (found string) {
	_ = fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && file != "." && hiddenOrInstalled(entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && IsCode(root, file):
			found = file
			return fs.SkipAll
		}
		return nil
	})
	return found
}

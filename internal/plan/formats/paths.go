package formats

import (
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var (
	readOnlyVerb = lazy.Compile(`(?i)^[^\pL` + "`" + `]*(?:read(?:[ -]only)?|ref(?:erences?)?|verify|check|review|inspect|see|run|keep|reuse|use|` +
		`no changes?|unchanged|do not \w+|参考|读取|只读|验证|检查)(?:\s[\w ]{0,20})?\**\s*[:：|]`)
	writeVerb = lazy.Compile(`^\**\pL[\pL /+-]{0,30}\**\s*(?:[:：]\**\s|：\**)|^\**(?i:create|modify|test|delete|move|new|update|add|rename)\**\s`)
	// between matches what joins the paths of one entry. Other text starts a remark.
	between   = lazy.Compile(`^(?:[\s,，、;；+&|]|and|or|to|和|→|->|=>)*$`)
	lineRange = lazy.Compile(`(?::~?L?\d[\d,~–L: -]*|#L\d.*|::.*)$`)
	fileName  = lazy.Compile(`(?:\.[A-Za-z][\w-]{0,11}|^(?:[A-Z]\w*file|LICENSE|README|CODEOWNERS|VERSION))$`)
)

// declaredPaths returns the paths that a Files field says its task writes.
func (m *markdownFile) declaredPaths(entries []markdown.Entry) []plan.Mention {
	var found []plan.Mention
	for _, e := range entries {
		if readOnlyVerb.MatchString(e.Text) {
			continue
		}
		for _, written := range leadingPaths(markdown.WithoutRemarks(e.Text)) {
			found = append(found, plan.Mention{Text: written, At: m.at(e.At)})
		}
	}
	return found
}

// leadingPaths returns the run of paths that text opens with, after any verb.
func leadingPaths(text string) []string {
	var paths []string
	if pieces := strings.Split(text, "`"); len(pieces) > 2 {
		// Past a few words, a backticked name is being talked about and not listed.
		if len(strings.Fields(strings.ReplaceAll(pieces[0], "|", ""))) > 4 {
			return nil
		}
		for i := 1; i < len(pieces)-1 && (i == 1 || between.MatchString(pieces[i-1])); i += 2 {
			if written := lineRange.ReplaceAllString(strings.TrimSpace(pieces[i]), ""); looksLikePath(written) {
				paths = append(paths, written)
			}
		}
		return paths
	}
	text = writeVerb.ReplaceAllString(strings.TrimLeft(text, "| "), "")
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,，、;；|", r) }) {
		if written := lineRange.ReplaceAllString(strings.TrimRight(word, ".。"), ""); looksLikePath(written) {
			paths = append(paths, written)
		} else if !between.MatchString(word) {
			break
		}
	}
	return paths
}

func looksLikePath(text string) bool {
	if strings.ContainsAny(text, "=\"'<>") || strings.Contains(text, "://") || strings.HasPrefix(text, "...") || strings.EqualFold(text, "n/a") {
		return false
	}
	first, _, nested := strings.Cut(strings.ReplaceAll(text, `\`, "/"), "/")
	if nested && strings.Contains(text, " ") {
		return !strings.Contains(first, " ") && fileName.MatchString(text)
	}
	return nested || !strings.Contains(text, " ") && fileName.MatchString(text)
}

// mentionedPaths returns the files inside the repository that a sentence names with their folder.
func mentionedPaths(sentence string) []string {
	var paths []string
	for _, word := range strings.FieldsFunc(sentence, func(r rune) bool { return strings.ContainsRune(" `,，、;；：。（）", r) }) {
		if !strings.Contains(word, "/") {
			continue
		}
		word = lineRange.ReplaceAllString(strings.TrimRight(strings.TrimLeft(word, "(*"), ").:*"), "")
		// A lone "models/" is usually relative to some folder named earlier.
		isFolder := strings.HasSuffix(word, "/") && strings.Count(word, "/") > 1
		if _, inside := plan.RepositoryPath(word); inside && looksLikePath(word) && (fileName.MatchString(word) || isFolder) {
			paths = append(paths, word)
		}
	}
	return paths
}

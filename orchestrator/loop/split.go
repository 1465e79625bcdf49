package loop

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Split returns the fenced go blocks of a reply in order, and the text around them.
func Split(reply string) (cells []string, prose string) {
	// HTML blocks are left out: one would swallow a fence that follows a line such as "</think>".
	blocks := parser.NewParser(parser.WithBlockParsers(
		util.Prioritized(parser.NewListParser(), 1),
		util.Prioritized(parser.NewListItemParser(), 2),
		util.Prioritized(parser.NewCodeBlockParser(), 3),
		util.Prioritized(parser.NewATXHeadingParser(), 4),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 5),
		util.Prioritized(parser.NewBlockquoteParser(), 6),
		util.Prioritized(parser.NewParagraphParser(), 7),
	))
	source := []byte(strings.ReplaceAll(reply, "\r\n", "\n"))
	var around []byte
	taken := 0
	_ = ast.Walk(blocks.Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		block, ok := n.(*ast.FencedCodeBlock)
		if !ok || !entering || !isGo(string(block.Language(source))) {
			return ast.WalkContinue, nil
		}
		lines := block.Lines()
		if code := string(lines.Value(source)); strings.TrimSpace(code) != "" {
			cells = append(cells, code)
			opening := bytes.LastIndexByte(source[:block.Info.Segment.Start], '\n') + 1
			around = append(around, source[min(taken, opening):opening]...)
			_, after, _ := bytes.Cut(source[lines.At(lines.Len()-1).Stop:], []byte("\n"))
			taken = len(source) - len(after)
		}
		return ast.WalkSkipChildren, nil
	})
	return cells, strings.TrimSpace(string(around) + string(source[taken:]))
}

func isGo(language string) bool {
	return strings.EqualFold(language, "go") || strings.EqualFold(language, "golang")
}

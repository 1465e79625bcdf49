// Mapreduce answers a question about a text too long for one model call: it
// takes notes on every piece at once, then on the notes, until they fit.
//
//	swarm run examples/mapreduce/plan.go --context book.txt -- "Who helps the narrator?"
package main

import (
	"errors"
	"strings"

	"swarm"
)

const pieceSize = 40_000 // bytes, about 10,000 tokens

func main() {
	question, text := strings.Join(swarm.Args(), " "), swarm.Context()
	if question == "" || text == "" {
		swarm.Fail(errors.New("give the text with --context, and the question after --"))
	}

	for len(text) > pieceSize {
		notes, err := swarm.LLMQueryAll(pieces(text), "Note briefly all in this text that bears on the question: "+question)
		if err != nil {
			swarm.Fail(err)
		}
		shorter := strings.Join(notes, "\n")
		if len(shorter) >= len(text) {
			swarm.Fail(errors.New("the notes are no shorter than the text"))
		}
		text = shorter
	}

	answer, err := swarm.LLMQuery(text, "Answer the question: "+question)
	if err != nil {
		swarm.Fail(err)
	}
	swarm.Final(answer)
}

// pieces cuts text at line ends, where there are any.
func pieces(text string) []string {
	var all []string
	for len(text) > pieceSize {
		cut := strings.LastIndexByte(text[:pieceSize], '\n') + 1
		if cut == 0 {
			cut = pieceSize
		}
		all, text = append(all, text[:cut]), text[cut:]
	}
	return append(all, text)
}

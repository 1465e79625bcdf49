package swarm

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"swarm/protocol"
	"swarm/runtime/link"
	"swarm/runtime/schema"
)

// LLMQuery asks a model one question and returns its answer. The model sees
// subContext and instruction and nothing else: no files, no tools, no earlier queries.
func LLMQuery(subContext, instruction string) (string, error) {
	return startQuery(&protocol.LLMQuery{SubContext: subContext, Instruction: instruction})()
}

// LLMQueryAll asks the same question of each sub-context, in parallel, and returns
// the answers in order. If some queries fail, their answers are "", the others
// are still returned, and the error names each one that failed.
func LLMQueryAll(subContexts []string, instruction string) ([]string, error) {
	waits := make([]func() (string, error), len(subContexts))
	for i, subContext := range subContexts {
		waits[i] = startQuery(&protocol.LLMQuery{SubContext: subContext, Instruction: instruction})
	}
	answers := make([]string, len(waits))
	errs := make([]error, len(waits))
	for i, wait := range waits {
		answers[i], errs[i] = wait()
	}
	return answers, summarize(errs)
}

// summarize joins the errors of a batch, giving each message once, and only the first few.
func summarize(errs []error) error {
	const mostMessages = 10
	var firsts []int
	counts := map[string]int{}
	for i, err := range errs {
		if err != nil {
			if counts[err.Error()]++; counts[err.Error()] == 1 {
				firsts = append(firsts, i)
			}
		}
	}
	var lines []error
	for _, i := range firsts[:min(len(firsts), mostMessages)] {
		others := ""
		if n := counts[errs[i].Error()] - 1; n > 0 {
			others = fmt.Sprintf(" and %d more", n)
		}
		lines = append(lines, fmt.Errorf("query %d%s: %w", i, others, errs[i]))
	}
	if len(firsts) > mostMessages {
		lines = append(lines, fmt.Errorf("and %d other errors", len(firsts)-mostMessages))
	}
	return errors.Join(lines...)
}

// LLMQueryJSON asks a model one question and decodes its answer into out, a
// pointer, as json.Unmarshal does. The model is held to a schema made from out's
// type, and is asked again if it strays. Only exported fields are filled; json
// tags name them, omitempty makes one optional, and a jsonschema tag describes
// one to the model.
func LLMQueryJSON(subContext, instruction string, out any) error {
	pointer := reflect.ValueOf(out)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("swarm.LLMQueryJSON: out must be a pointer to a variable, as in &result; it is %T", out)
	}
	shape, err := schema.For(pointer.Type().Elem())
	if err != nil {
		return fmt.Errorf("swarm.LLMQueryJSON: %w", err)
	}
	query := &protocol.LLMQuery{SubContext: subContext, Instruction: instruction, Schema: shape}
	answer, err := startQuery(query, protocol.FeatureSchema)()
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(answer), out); err != nil {
		return fmt.Errorf("decoding the model's answer: %w", err)
	}
	return nil
}

// RLMQuery hands a task to a child model loop with its own runtime, in which
// Context returns subContext, and returns the child's final answer. Use it for a
// sub-context too large for one query, or a task that needs several steps. At the
// depth limit it is a plain LLMQuery.
func RLMQuery(subContext, task string) (string, error) {
	return startQuery(&protocol.RLMQuery{SubContext: subContext, Task: task}, protocol.FeatureRLM)()
}

func startQuery(request protocol.Request, needs ...protocol.Feature) func() (string, error) {
	wait := link.Start[*protocol.LLMResult](request, needs...)
	return func() (string, error) {
		answer, err := wait()
		if err != nil {
			return "", err
		}
		return answer.Result, nil
	}
}

//go:build ignore

package main

import (
	"strconv"
	"strings"
	"swarm"
)

func main() {
	n, _ := strconv.Atoi(swarm.Args()[0])
	items := make([]string, n)
	for i := range items {
		items[i] = strconv.Itoa(i)
	}
	answers, err := swarm.LLMQueryAll(items, "Is this a number?")
	if err != nil {
		swarm.Fail(err)
	}
	swarm.Final(strings.Count(strings.Join(answers, " "), "yes"))
}

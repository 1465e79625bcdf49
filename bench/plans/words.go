//go:build ignore

package main

import (
	"bufio"
	"fmt"
	"strings"
	"swarm"
)

func main() {
	counts := map[string]int{}
	total := 0
	lines := bufio.NewScanner(strings.NewReader(swarm.Context()))
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		for _, word := range strings.Fields(lines.Text()) {
			counts[word]++
			total++
		}
	}
	fmt.Println(total, len(counts), counts["func"])
}

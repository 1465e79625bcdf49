//go:build ignore

// Prints when it had the context, and how many lines that has.
package main

import (
	"fmt"
	"strings"
	"swarm"
	"time"
)

func main() {
	text := swarm.Context()
	fmt.Println(time.Now().UnixNano(), strings.Count(text, "\n"))
	time.Sleep(300 * time.Millisecond) // so that its memory is seen with every page touched
}

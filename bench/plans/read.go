//go:build ignore

package main

import "swarm"

func main() {
	content, err := swarm.ReadFile("go.mod")
	if err != nil {
		swarm.Fail(err)
	}
	swarm.Final(len(content))
}

//go:build ignore

package main

import "swarm"

func main() {
	matches, err := swarm.Grep(swarm.Args()[0])
	if err != nil {
		swarm.Fail(err)
	}
	swarm.Final(len(matches))
}

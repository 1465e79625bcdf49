//go:build ignore

package main

import "swarm"

func main() {
	swarm.Final(swarm.Thread(swarm.Task{Command: swarm.Args()[0]}).Output)
}

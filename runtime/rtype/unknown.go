//go:build !go1.26 || go1.28

package rtype

// This declaration stops the build, and the compiler's error quotes the string.
const mapWords int = "swarm needs Go 1.26 or 1.27, whose type layouts it knows. Build it with GOTOOLCHAIN=go1.27.3"

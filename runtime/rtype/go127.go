//go:build go1.27 && !go1.28

package rtype

// mapWords is the size in words of abi.MapType, after its header.
const mapWords = 11

//go:build go1.26 && !go1.27

package rtype

// mapWords is the size in words of abi.MapType, after its header.
const mapWords = 8

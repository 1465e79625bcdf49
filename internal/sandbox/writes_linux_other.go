//go:build linux && !amd64

package sandbox

func olderWritingCalls() []writingCall { return nil }

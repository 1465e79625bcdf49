//go:build !linux

package thread

func quotaOn(string) quota { return quota{} }

package helper

import (
	"runtime"
	"syscall"
	"testing"
)

func TestTheBrokerStopsOnceItsCommandHasEnded(t *testing.T) {
	const answer, allow = 6, 0x7fff0000
	var b broker
	confined := make(chan error)
	var confineThread func()
	confineThread = func() {
		runtime.LockOSThread()                    // so that the thread ends with this function
		if syscall.Gettid() == syscall.Getpid() { // which the first one cannot
			defer runtime.UnlockOSThread()
			done := make(chan struct{})
			go func() { defer close(done); confineThread() }()
			<-done
			return
		}
		var errno syscall.Errno
		if prctl(prSetNoNewPrivs, 1) == nil {
			b.listener, errno = listenTo(&syscall.SockFprog{Len: 1, Filter: &syscall.SockFilter{Code: answer, K: allow}})
		}
		confined <- asError(errno)
	}
	go confineThread()
	if err := <-confined; err != nil {
		t.Skipf("needs a seccomp listener: %v", err)
	}
	b.receive(func(n notification) { t.Errorf("call %d was held", n.call) })
	if err := syscall.Close(int(b.listener)); err != nil {
		t.Errorf("the listener had failed: %v", err)
	}
}

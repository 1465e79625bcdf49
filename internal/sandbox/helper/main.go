package helper

import (
	"runtime"
	"syscall"
)

// socket is the descriptor that leads to swarm.
const socket = 3

func init() {
	role, ok := syscall.Getenv(Variable)
	if !ok {
		return
	}
	if role == AsHolder {
		hold()
		syscall.Exit(0)
	}
	syscall.CloseOnExec(socket)
	report, err := supervise()
	if err != nil {
		report.Failure = err.Error()
	}
	_, _ = syscall.Write(socket, encode(report.fields)) // swarm may be gone
	syscall.Exit(0)
}

// supervise runs the command and returns once all its processes have ended.
func supervise() (Report, error) {
	spec, err := readSpec()
	if err != nil {
		return Report{}, err
	}
	if err := prepare(spec); err != nil {
		return Report{}, err
	}
	lower(syscall.RLIMIT_FSIZE, spec.FileSize, true)
	restore := lower(rlimitTasks, spec.Tasks, false)
	pid, err := start(spec)
	restore() // the helper must be able to start threads whatever the command does
	if err != nil || pid == 0 {
		return Report{}, err
	}
	for fd := range 3 {
		_ = syscall.Close(fd) // only the command's processes keep its pipes open
	}
	filled := make(chan string, 1)
	go func() {
		filled <- awaitStop(spec.Mounts)
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}()
	defer endDescendants(pid)
	var report Report
	report.Code, err = wait(pid)
	select {
	case report.Filled = <-filled:
	default:
		report.Filled, _ = fullFolder(spec.Mounts)
	}
	if report.Filled != "" {
		report.Code = 128 + uint64(syscall.SIGKILL)
	}
	return report, err
}

// wait returns the command's exit status.
func wait(pid int) (uint64, error) {
	for {
		var status syscall.WaitStatus
		switch ended, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && err != syscall.EINTR:
			return 0, failed("waiting for the command", err)
		case ended != pid: // an orphan, now reaped
		case status.Signaled():
			return 128 + uint64(status.Signal()), nil
		default:
			return uint64(status.ExitStatus()), nil
		}
	}
}

// lower brings a limit down to value, if that is set.
func lower(resource int, value uint64, forGood bool) (restore func()) {
	var before syscall.Rlimit
	if value == 0 || syscall.Getrlimit(resource, &before) != nil {
		return func() {}
	}
	after := syscall.Rlimit{Cur: min(before.Cur, value), Max: before.Max}
	if forGood {
		after.Max = min(before.Max, value)
	}
	_ = syscall.Setrlimit(resource, &after) // lowering is always allowed
	return func() { _ = syscall.Setrlimit(resource, &before) }
}

// start confines one thread and forks the command from it. The thread then
// ends, which leaves the helper outside the boundary and out of the command's reach.
func start(spec *Spec) (pid int, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = confine(spec); err == nil && spec.Rename != "" {
			err = failed("renaming a folder", syscall.Rename(spec.Rename, spec.Rename+".new"))
		}
		if err != nil || len(spec.Argv) == 0 {
			return
		}
		pid, err = syscall.ForkExec(spec.Argv[0], spec.Argv, &syscall.ProcAttr{
			Dir:   spec.Dir,
			Env:   spec.Env,
			Files: []uintptr{0, 1, 2},
			Sys:   &syscall.SysProcAttr{Setsid: true},
		})
		err = failed("starting "+spec.Argv[0]+" in "+spec.Dir, err)
	}()
	<-done
	return pid, err
}

func readSpec() (*Spec, error) {
	var data []byte
	chunk := make([]byte, 32<<10)
	for {
		n, err := read(chunk)
		if n <= 0 {
			if err == nil {
				err = syscall.EPIPE
			}
			return nil, failed("reading the helper's instructions", err)
		}
		data = append(data, chunk[:n]...)
		if spec := new(Spec); decode(data, spec.fields) {
			return spec, nil
		}
	}
}

func read(buffer []byte) (int, error) {
	for {
		if n, err := syscall.Read(socket, buffer); err != syscall.EINTR {
			return n, err
		}
	}
}

type failure string

func (f failure) Error() string { return string(f) }

// failed says what was being done when err, if there is one, happened.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return failure(doing + ": " + err.Error())
}

package subprocess

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// spareAddresses is for what Go reserves and does not use: the rest of a 64 MiB arena, and threads' stacks.
	spareAddresses = 128 << 20
	// A job's priority is lowered to niceness only after yieldAfter, since a short job would otherwise wait long on
	// a busy machine.
	yieldAfter = time.Second
	niceness   = 5
)

func selfCommand(ctx context.Context) (*exec.Cmd, error) {
	// This is the running program even after its file has been replaced.
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd, nil
}

// setResourceLimits has the kernel refuse what would come too fast for supervise, such as one huge allocation.
// RLIMIT_DATA would let that through: Go maps its heap over addresses that it has reserved, and
// Linux does not count that as growth until afterwards.
func setResourceLimits(l limits) error {
	// If the machine runs out of memory first, the child goes before its parent. Not every sandbox has the file.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	process, err := procfs.Self()
	if err != nil {
		return err
	}
	stat, err := process.Stat()
	if err != nil {
		return err
	}
	return errors.Join(
		lowerLimit(syscall.RLIMIT_AS, uint64(stat.VirtualMemory())+uint64(l.Memory)+spareAddresses*raceFactor),
		lowerLimit(syscall.RLIMIT_CPU, uint64(l.Time/time.Second)+2),
		lowerLimit(syscall.RLIMIT_CORE, 0),
	)
}

func lowerLimit(resource int, to uint64) error {
	var now syscall.Rlimit
	if err := syscall.Getrlimit(resource, &now); err != nil {
		return err
	}
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: min(now.Cur, to), Max: min(now.Max, to)})
}

// supervise stops a child at its limits. Without a cgroup, Linux has no limit on the memory that is in use.
func supervise(ctx context.Context, pid int, l limits, stop func(error)) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return // it has ended
	}
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for yielded := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if pages, err := process.Statm(); err == nil && int64(pages.Resident-pages.Shared)*int64(os.Getpagesize()) > l.Memory {
			stop(l.errMemory())
		}
		stat, _ := process.Stat() // zero once it has ended
		switch spent := time.Duration(stat.CPUTime() * float64(time.Second)); {
		case spent >= l.Time:
			stop(l.errTime())
		case spent >= yieldAfter && !yielded:
			// Each thread has a priority of its own, and the group names them all.
			_ = syscall.Setpriority(syscall.PRIO_PGRP, pid, niceness) // it fails if the priority is lower already
			yielded = true
		}
	}
}

package subprocess

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

var kept [][]byte

func recurse(n int) int { return recurse(n+1) + 1 } //nolint:staticcheck // it is meant to be endless

var job = Job[string, string]{Name: "test", Do: func(files fs.FS, task string, answer func(string)) {
	answer("begun")
	switch task {
	case "environment":
		answer(strings.Join(os.Environ(), " "))
	case "files":
		entries, _ := fs.ReadDir(files, "dir")
		info, _ := fs.Lstat(files, "dir/link")
		target, _ := fs.ReadLink(files, "dir/link")
		data, _ := fs.ReadFile(files, "dir/file")
		_, err := fs.Lstat(files, "absent")
		fmt.Println("a library's chatter")
		answer(fmt.Sprintln(entries, info.Mode().Type(), target, string(data), errors.Is(err, fs.ErrNotExist)))
	case "garbage":
		for range 400 {
			kept = [][]byte{slices.Repeat([]byte{1}, 1<<20)}
		}
	case "grow":
		for {
			kept = append(kept, slices.Repeat([]byte{1}, 1<<20))
		}
	case "one allocation":
		kept = append(kept, make([]byte, 8<<30))
	case "recurse":
		answer(fmt.Sprint(recurse(0)))
	case "flood":
		for {
			answer(strings.Repeat("x", 1<<20))
		}
	case "panic":
		panic("hunter2")
	case "sleep":
		time.Sleep(time.Hour)
	case "spin":
		_, _ = fs.ReadFile(files, fmt.Sprint(os.Getpid()))
		for {
			runtime.Gosched()
		}
	}
}}

// onOpen tells a test that the child is running, and of its process ID.
type onOpen func(name string)

func (f onOpen) Open(name string) (fs.File, error) {
	f(name)
	return nil, fs.ErrNotExist
}

func TestMain(m *testing.M) {
	job.ServeIfChild()
	if os.Getenv("BE_A_PARENT") != "" {
		_, _ = job.Run(context.Background(), "", onOpen(func(pid string) { fmt.Println(pid) }), "spin")
		return
	}
	m.Run()
}

func TestAChildHasItsParentsFilesAndNotItsEnvironment(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	if got, err := job.Run(t.Context(), "", nil, "environment"); err != nil || strings.Contains(got[1], "hunter2") {
		t.Errorf("got %q, %v", got, err)
	}
	files := fstest.MapFS{"dir/file": {Data: []byte("text")}, "dir/link": {Data: []byte("file"), Mode: fs.ModeSymlink}}
	got, err := job.Run(t.Context(), "", files, "files")
	if want := []string{"begun", "[- file L link] L--------- file text true\n"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAChildEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	got, err := job.Run(ctx, "", onOpen(func(string) { cancel() }), "spin")
	if !errors.Is(err, context.Canceled) || !slices.Equal(got, []string{"begun"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAChildEndsWithItsParent(t *testing.T) {
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env = []string{"BE_A_PARENT=1"}
	out, err := parent.StdoutPipe()
	if err := errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	pid, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	_, _ = parent.Process.Kill(), parent.Wait()
	// A process that has ended has no command line, even while nobody has collected it.
	err = wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, 20*time.Second, true, func(context.Context) (bool, error) {
		line, _ := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/cmdline")
		return len(line) == 0, nil
	})
	if err != nil {
		t.Errorf("the child still runs: %v", err)
	}
}

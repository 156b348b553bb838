package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"

	// condaRelease is the newest Kubernetes that conda-forge has.
	condaRelease = "1.34.3"
)

// Servers holds the paths of the two programs that make up a cluster.
type Servers struct {
	APIServer         string
	ControllerManager string
	// Env holds further NAME=value pairs for both.
	Env []string
}

// FindServers takes the servers from PATH or from the user's cache directory. Failing that it
// installs them there, with micromamba or else with Go, and reports its progress.
func FindServers(ctx context.Context, progress io.Writer) (Servers, error) {
	if s, err := serversIn(""); err == nil {
		return s, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Servers{}, fmt.Errorf("find a place for %s: %w", apiServer, err)
	}
	dir := filepath.Join(cache, "axle", "servers")
	if s, err := serversIn(dir); err == nil {
		return s, nil
	}

	err = fmt.Errorf("put %s and %s on PATH, or install micromamba or Go to have them fetched", apiServer, controllerManager)
	for _, way := range []struct {
		tool  string
		fetch fetcher
	}{{"micromamba", fromConda}, {"go", fromSource}} {
		if _, missing := exec.LookPath(way.tool); missing != nil {
			continue
		}
		if err = install(ctx, dir, way.fetch, progress); err == nil {
			return serversIn(dir)
		}
		err = fmt.Errorf("install the Kubernetes servers with %s: %w", way.tool, err)
		if ctx.Err() != nil {
			break
		}
		_, _ = fmt.Fprintln(progress, err)
	}
	return Servers{}, err
}

// serversIn looks in dir, or on PATH if dir is empty.
func serversIn(dir string) (Servers, error) {
	api, apiErr := exec.LookPath(filepath.Join(dir, apiServer))
	manager, managerErr := exec.LookPath(filepath.Join(dir, controllerManager))
	return Servers{APIServer: api, ControllerManager: manager}, errors.Join(apiErr, managerErr)
}

// A fetcher leaves both servers in the folder bin of its scratch directory.
type fetcher func(ctx context.Context, scratch string, progress io.Writer) error

// install moves finished programs into dir, so an interrupted or concurrent install spoils nothing.
func install(ctx context.Context, dir string, fetch fetcher, progress io.Writer) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(dir, "install-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	work := filepath.Join(scratch, "work")
	stop := showElapsed(progress)
	err = fetch(ctx, work, progress)
	stop()
	if err != nil {
		return err
	}
	built, err := serversIn(filepath.Join(work, "bin"))
	if err != nil {
		return err
	}
	for _, path := range []string{built.APIServer, built.ControllerManager} {
		if err := os.Rename(path, filepath.Join(dir, filepath.Base(path))); err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintf(progress, "Installed in %s\n", dir)
	return nil
}

func fromConda(ctx context.Context, scratch string, progress io.Writer) error {
	_, _ = fmt.Fprintf(progress, "Installing Kubernetes %s from conda-forge. This happens once.\n", condaRelease)
	cmd := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", scratch,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+condaRelease)
	cmd.Stdout, cmd.Stderr = progress, progress
	return run(ctx, cmd)
}

// showElapsed keeps a long, silent step from looking stuck.
func showElapsed(progress io.Writer) (stop func()) {
	start, done := time.Now(), make(chan struct{})
	go func() {
		for tick := time.Tick(20 * time.Second); ; {
			select {
			case <-tick:
				_, _ = fmt.Fprintf(progress, "Still installing (%s)\n", time.Since(start).Round(time.Second))
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

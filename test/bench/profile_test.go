package bench_test

import (
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

var profiles = flag.String("profiles", "", "folder for CPU profiles of the hub and its API server, of the first 10 s of each phase")

// profile starts the profiles of a phase, if they are asked for, and returns a function that waits for them.
func (m meter) profile(phase string) (wait func()) {
	if *profiles == "" {
		return func() {}
	}
	const cpu = "/debug/pprof/profile?seconds=10"
	admin, err := rest.HTTPClientFor(env.Hub.Config())
	m.check(err)
	var g errgroup.Group
	g.Go(func() error { return download(admin, "https://"+env.Hub.Address+cpu, phase+"-api.pprof") })
	g.Go(func() error { return download(http.DefaultClient, "http://"+m.profiler+cpu, phase+"-hub.pprof") })
	return func() {
		m.check(g.Wait())
		m.check(download(http.DefaultClient, "http://"+m.profiler+"/debug/pprof/heap?gc=1", phase+"-heap.pprof"))
	}
}

func download(client *http.Client, url, name string) error {
	reply, err := client.Get(url)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*profiles, name), body, 0o644)
}

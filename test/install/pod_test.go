package install_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A pod is a Pod's one container.
type pod struct {
	*testenv.PodSandbox
	container testenv.Container
	// ports maps the name of each of the container's ports to an address on loopback.
	ports map[string]string
}

// runPods waits until the API server has admitted a Deployment's pods, runs them, and waits for
// their probes. network maps addresses in their arguments to the ones to use here.
func runPods(t *testing.T, c *testenv.Cluster, namespace, deployment string, network map[string]string) (pods []*pod) {
	t.Helper()
	want := c.Get(t, testenv.Deployment.In(namespace, deployment)).Int("spec.replicas")
	var admitted []testenv.Resource
	testenv.Eventually(t, func() error {
		admitted = slices.DeleteFunc(c.List(t, testenv.Pod, "app.kubernetes.io/name="+deployment), func(r testenv.Resource) bool {
			return r.GetNamespace() != namespace || r.GetDeletionTimestamp() != nil
		})
		return testenv.Expect(len(admitted) == int(want), "%d of %d pods are admitted:\n%s", len(admitted), want, c.Get(t, testenv.Deployment.In(namespace, deployment)))
	})
	for _, r := range admitted {
		p := &pod{PodSandbox: c.NewPodSandbox(t, r), ports: map[string]string{}}
		p.start(t, network)
		pods = append(pods, p)
	}
	for _, p := range pods {
		container := p.Spec.Containers[0]
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
			if probe != nil {
				url := "http://" + p.ports[probe.HTTPGet.Port.StrVal] + probe.HTTPGet.Path
				if err := p.container.WaitOK(t.Context(), http.DefaultClient, url); err != nil {
					t.Fatalf("pod %s: %v", p.Name, err)
				}
			}
		}
		p.isConfined(t)
	}
	return pods
}

// start changes only the addresses in the arguments, since the pods share this machine's network.
func (p *pod) start(t *testing.T, network map[string]string) {
	t.Helper()
	container := p.Spec.Containers[0]
	var replacements []string
	for _, port := range container.Ports {
		p.ports[port.Name] = testenv.Address(t)
		replacements = append(replacements, fmt.Sprintf("=:%d", port.ContainerPort), "="+p.ports[port.Name])
	}
	for from, to := range network {
		replacements = append(replacements, "="+from, "="+to)
	}
	var args []string
	for _, arg := range container.Args {
		if arg = strings.NewReplacer(replacements...).Replace(arg); strings.Contains(arg, "=:") {
			t.Fatalf("the container declares no port for %s", arg)
		}
		args = append(args, arg)
	}

	container.Args = args
	repository, _, _ := strings.Cut(path.Base(container.Image), ":")
	p.container = p.Start(t, container, images[repository])
}

// serve stands in for a Service: it hands connections to the pods that the Service selects, in turn.
func serve(t *testing.T, c *testenv.Cluster, name string, pods []*pod) (address string) {
	t.Helper()
	var service corev1.Service
	c.Get(t, testenv.Service.In(pods[0].Namespace, name)).Decode(t, &service)
	var backends []string
	for _, p := range pods {
		port, named := p.ports[service.Spec.Ports[0].TargetPort.StrVal]
		if !named || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(p.Labels)) {
			t.Fatalf("Service %s does not lead to pod %s", name, p.Name)
		}
		backends = append(backends, port)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for turn := 0; ; turn++ {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(caller, backends[turn%len(backends)])
		}
	}()
	return listener.Addr().String()
}

func forward(caller net.Conn, address string) {
	defer func() { _ = caller.Close() }()
	backend, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(backend, caller)
		_ = backend.Close()
	}()
	_, _ = io.Copy(caller, backend)
}

func fetch(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

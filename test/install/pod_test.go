package install_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A pod is the process of a Pod's one container.
type pod struct {
	corev1.Pod
	process *sandbox.Process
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
		p := &pod{ports: map[string]string{}}
		r.Decode(t, &p.Pod)
		p.start(t, c, network)
		pods = append(pods, p)
	}
	for _, p := range pods {
		container := p.Spec.Containers[0]
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
			if probe != nil {
				url := "http://" + p.ports[probe.HTTPGet.Port.StrVal] + probe.HTTPGet.Path
				if err := p.process.WaitOK(t.Context(), http.DefaultClient, url); err != nil {
					t.Fatalf("pod %s: %v", p.Name, err)
				}
			}
		}
	}
	return pods
}

// start changes only what a container would isolate: the ports, and the paths of mounted Secrets.
func (p *pod) start(t *testing.T, c *testenv.Cluster, network map[string]string) {
	t.Helper()
	container := p.Spec.Containers[0]
	replacements := p.mountSecrets(t, c)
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

	program, _, _ := strings.Cut(path.Base(container.Image), ":")
	cmd := exec.Command(testenv.Program(t, program), args...)
	cmd.Env = []string{"KUBECONFIG=" + p.kubeconfig(t, c), "TMPDIR=" + t.TempDir()}
	p.process = must(sandbox.StartProcess(cmd, env.WriteFile(t, p.Name+".log", "")))
	t.Cleanup(func() {
		if p.process.Kill(); t.Failed() {
			t.Logf("the end of the log of %s/%s:\n%.3000s", p.Namespace, p.Name, p.process.Tail(8))
		}
	})
}

// mountSecrets returns pairs of a mount's path and the folder that stands for it.
func (p *pod) mountSecrets(t *testing.T, c *testenv.Cluster) (replacements []string) {
	t.Helper()
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		volume := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Secret == nil {
			continue
		}
		dir := t.TempDir()
		replacements = append(replacements, "="+mount.MountPath, "="+dir)
		var secret corev1.Secret
		if ref := testenv.Secret.In(p.Namespace, volume.Secret.SecretName); c.Exists(t, ref) || volume.Secret.Optional == nil {
			c.Get(t, ref).Decode(t, &secret)
		}
		for key, value := range secret.Data {
			must(0, os.WriteFile(filepath.Join(dir, key), value, 0o400))
		}
	}
	return replacements
}

func (p *pod) kubeconfig(t *testing.T, c *testenv.Cluster) string {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Spec.ServiceAccountName}}
	token := &authenticationv1.TokenRequest{}
	must(0, c.Client.SubResource("token").Create(t.Context(), account, token))
	cfg := rest.AnonymousClientConfig(c.Config())
	cfg.BearerToken = token.Status.Token
	return env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, cfg))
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

package install_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var kindClusters = []string{"hub", "dev", "stage", "prod"}

func TestKindConfigsParseStrictly(t *testing.T) {
	t.Parallel()
	for _, name := range kindClusters {
		var config v1alpha4.Cluster
		if err := yaml.UnmarshalStrict(must(os.ReadFile(testenv.Path("kind-configs/"+name+".yaml"))), &config); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if config.Kind != "Cluster" || config.APIVersion != "kind.x-k8s.io/v1alpha4" || config.Name != "axle-"+name ||
			len(config.Nodes) == 0 || config.Nodes[0].Role != v1alpha4.ControlPlaneRole {
			t.Errorf("%s is %+v", name, config)
		}
	}
}

// kind needs Docker, so testdata/bin has a stand-in that hands out the suite's clusters. All else that
// the script runs is real.
func TestKindUpDeliversTheExamples(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clusters := map[string]*testenv.Cluster{}
	for _, name := range kindClusters {
		c := env.Hub
		if name != "dev" {
			c = env.StartCluster(t, sandbox.Spec{Controllers: true})
		}
		clusters["kind-axle-"+name] = c
		must(0, clientcmd.WriteToFile(sandbox.Kubeconfig("kind-axle-"+name, c.Config()), filepath.Join(dir, "axle-"+name)))
	}
	for _, archive := range []string{"axle-amd64.tar", "axle-agent-amd64.tar"} {
		must(0, os.WriteFile(filepath.Join(dir, archive), []byte(archive), 0o600))
	}

	// testdata/bin/helm names each release that it has installed, and waits for its pods to be run.
	installed, announce, err := os.Pipe()
	must(0, err)
	await, running, err := os.Pipe()
	must(0, err)
	cmd := exec.Command(testenv.Path("kind-configs/up.sh"))
	cmd.ExtraFiles = []*os.File{announce, await}
	cmd.Env = append(os.Environ(), "PATH="+testenv.Path("test/install/testdata/bin")+":"+os.Getenv("PATH"),
		"CLUSTERS="+dir, "REAL_HELM="+testenv.Program(t, "helm"),
		"KUBECONFIG="+filepath.Join(dir, "kubeconfig"), "KUBECACHEDIR="+filepath.Join(dir, "cache"),
		"AXLE="+testenv.Program(t, "axle"), "IMAGES="+dir, "ARCH=amd64", "REGISTRY=registry.example.com/local", "TAG=1.0")
	script := must(sandbox.StartProcess(cmd, env.WriteFile(t, "up.log", "")))
	defer script.Kill()
	must(0, announce.Close())

	network := map[string]string{}
	for releases := bufio.NewScanner(installed); releases.Scan(); {
		context, release, _ := strings.Cut(releases.Text(), " ")
		c := clusters[context]
		pods := runPods(t, c, testenv.HubNamespace, release, network)
		if release == "axle-hub" {
			port := c.Get(t, testenv.Service.In(testenv.HubNamespace, "axle-hub-gateway")).Int("spec.ports[0].nodePort")
			network[fmt.Sprint("127.0.0.1:", port)] = serve(t, c, "axle-hub-gateway", pods)
		}
		if got, want := pods[0].Spec.Containers[0].Image, "registry.example.com/local/"+strings.TrimSuffix(release, "-hub")+":1.0"; got != want {
			t.Errorf("%s runs %s, but %s was loaded", release, got, want)
		}
		must(running.WriteString("\n"))
	}
	if err := script.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, script.Log())
	}
	for _, spoke := range kindClusters[1:] {
		shop := clusters["kind-axle-"+spoke].Get(t, testenv.Deployment.In(spoke+"-shop", "shop"))
		if strings.Contains(shop.String(), "registry.example.com") {
			t.Errorf("%s got an image that does not exist:\n%s", spoke, shop)
		}
	}
}

package install_test

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// images holds the unpacked images, by the last part of their repository.
var images = map[string]testenv.Image{}

// buildImages packs the programs as "make images" does, and unpacks them as a container runtime would.
func buildImages(t testenv.TB) {
	dir := must(os.MkdirTemp("", "axle-images-"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	pack := exec.Command("go", "run", testenv.Path("tools/images"), "-registry=registry.example.com", "-tag=1", "-out="+dir,
		testenv.Program(t, "axle"), testenv.Program(t, "axle-agent"))
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("pack the images: %v\n%s", err, out)
	}
	for _, name := range []string{"axle", "axle-agent"} {
		image, root := must(tarball.ImageFromPath(filepath.Join(dir, name+"-"+runtime.GOARCH+".tar"), nil)), filepath.Join(dir, name)
		config := must(image.ConfigFile())
		if config.Config.User != "65532:65532" || config.Platform().String() != "linux/"+runtime.GOARCH {
			t.Errorf("the image %s runs as %q on %s", name, config.Config.User, config.Platform())
		}
		must(0, unpack(mutate.Extract(image), root))
		images[name] = testenv.Image{Root: root, Entrypoint: config.Config.Entrypoint, Env: config.Config.Env}
	}
}

func unpack(content io.ReadCloser, root string) error {
	defer func() { _ = content.Close() }()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if path := filepath.Join(root, must(header, err).Name); header.Typeflag == tar.TypeReg {
			must(0, os.MkdirAll(filepath.Dir(path), 0o755))
			must(0, os.WriteFile(path, must(io.ReadAll(archive)), header.FileInfo().Mode()))
		}
	}
}

func TestTheImagesTrustThePublicCAs(t *testing.T) {
	t.Parallel()
	for name, image := range images {
		if !x509.NewCertPool().AppendCertsFromPEM(must(os.ReadFile(filepath.Join(image.Root, "etc/ssl/certs/ca-certificates.crt")))) {
			t.Errorf("the image %s has no CA certificate", name)
		}
	}
}

// isConfined checks from outside that a pod's program has what a real one would, and no more.
func (p *pod) isConfined(t *testing.T) {
	t.Helper()
	proc := func(name string) string { return fmt.Sprintf("/proc/%d/%s", p.container.ProgramPID, name) }
	read := func(name string) string {
		return strings.Join(strings.Fields(string(must(os.ReadFile(proc(name))))), " ")
	}
	if !strings.HasPrefix(read("uid_map"), "65532 ") || !strings.Contains(read("status"), "CapEff: 0000000000000000") {
		t.Errorf("pod %s has privileges: %s\n%s", p.Name, read("uid_map"), read("status"))
	}
	if variables := read("environ"); strings.Contains(variables, "HOME=") || strings.Contains(variables, "KUBECONFIG=") {
		t.Errorf("pod %s has the variables %q", p.Name, variables)
	}
	if err := os.WriteFile(proc("root/etc/written"), nil, 0o600); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("a write to the root of pod %s gave %v", p.Name, err)
	}
	if _, err := os.Stat(proc("root/usr/share/zoneinfo")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("pod %s sees this machine's files: %v", p.Name, err)
	}
}

// knowsTimeZones has a template on the hub, and a rule wherever health is judged, each use one.
func (f *fleet) knowsTimeZones(t *testing.T) {
	f.hub.ApplyFile(t, "testdata/clock.yaml")
	clock := f.hub.Apply(t, `{apiVersion: install.example.com/v1, kind: XClock, metadata: {name: noon}, spec: {}}`)
	f.other.WaitField(t, testenv.ConfigMap.In("default", "clock"), "data.tokyo", "21:00")
	f.hub.WaitCondition(t, clock, "Healthy", "True")
}

package testenv

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/sandbox"
)

// An Image is what a container starts from.
type Image struct {
	// Root is a folder with its files.
	Root            string
	Entrypoint, Env []string
	// borrowed maps paths in the container to files of this machine.
	borrowed map[string]string
}

// HostImage stands in for the image of a program that is on this machine. It has that, and the C library.
func HostImage(t TB, program string) Image {
	t.Helper()
	root, err := os.MkdirTemp("", "axle-image-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	must(t, os.Mkdir(filepath.Join(root, "tmp"), 0o755))
	inside := "/bin/" + filepath.Base(program)
	return Image{Root: root, Entrypoint: []string{inside}, Env: []string{"PATH=/bin"}, borrowed: map[string]string{
		inside: Program(t, program), "/lib": "/lib", "/lib64": "/lib64", "/usr/lib": "/usr/lib",
	}}
}

// A PodSandbox does the kubelet's work for one admitted Pod, with bubblewrap. A container has its image's files
// as a read-only root, its own variables and mounts, no home and no privileges. It shares this machine's network.
type PodSandbox struct {
	corev1.Pod
	cluster *Cluster
	// volumes holds each volume's folder, by name.
	volumes map[string]string
}

// NewPodSandbox fills the Pod's volumes.
func (c *Cluster) NewPodSandbox(t TB, pod Resource) *PodSandbox {
	t.Helper()
	p := &PodSandbox{cluster: c, volumes: map[string]string{}}
	pod.Decode(t, &p.Pod)
	for _, volume := range p.Spec.Volumes {
		dir, err := os.MkdirTemp(c.env.dir, "volume-")
		must(t, err)
		p.volumes[volume.Name] = dir
		for name, content := range p.filesOf(t, volume) {
			must(t, os.WriteFile(filepath.Join(dir, name), content, 0o444))
		}
	}
	return p
}

func (p *PodSandbox) filesOf(t TB, volume corev1.Volume) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	addConfigMap := func(name string) {
		var configMap corev1.ConfigMap
		p.cluster.WaitExists(t, ConfigMap.In(p.Namespace, name)).Decode(t, &configMap)
		for key, text := range configMap.Data {
			files[key] = []byte(text)
		}
	}
	switch {
	case volume.EmptyDir != nil:
	case volume.ConfigMap != nil:
		addConfigMap(volume.ConfigMap.Name)
	case volume.Secret != nil:
		var secret corev1.Secret
		if ref := Secret.In(p.Namespace, volume.Secret.SecretName); volume.Secret.Optional == nil || p.cluster.Exists(t, ref) {
			p.cluster.Get(t, ref).Decode(t, &secret)
		}
		return secret.Data
	case volume.Projected != nil && strings.HasPrefix(volume.Name, "kube-api-access-"):
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Spec.ServiceAccountName}}
		request := &authenticationv1.TokenRequest{}
		must(t, p.cluster.Client.SubResource("token").Create(context.Background(), account, request))
		files["token"], files["namespace"] = []byte(request.Status.Token), []byte(p.Namespace)
		addConfigMap("kube-root-ca.crt")
	default:
		t.Fatalf("the volume %s is of a type that is not simulated", volume.Name)
	}
	return files
}

// A Container is a running one. Its Process is bubblewrap, which ends as the program does.
type Container struct {
	*sandbox.Process
	// ProgramPID is the id, on this machine, of what is process 1 in the container.
	ProgramPID int
}

// Stop sends the program SIGTERM, and returns how it has ended.
func (c Container) Stop(t TB) error {
	t.Helper()
	must(t, syscall.Kill(c.ProgramPID, syscall.SIGTERM))
	Eventually(t, c.Ended)
	return c.Wait()
}

// Ended returns an error for as long as the container runs.
func (c Container) Ended() error {
	select {
	case <-c.Done():
		return nil
	default:
		return errors.New("the container is still running")
	}
}

// Start runs one of the Pod's containers until the test ends.
func (p *PodSandbox) Start(t TB, container corev1.Container, image Image) Container {
	t.Helper()
	const nobody = "65532"
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-ipc", "--uid", nobody, "--gid", nobody, "--cap-drop", "ALL",
		"--as-pid-1", "--die-with-parent", "--info-fd", "3", "--bind", image.Root, "/", "--proc", "/proc", "--dev", "/dev", "--chdir", "/",
	}
	for inside, outside := range image.borrowed {
		args = append(args, "--ro-bind-try", outside, inside)
	}
	for _, mount := range container.VolumeMounts {
		volume := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		bind := "--ro-bind"
		if volume.EmptyDir != nil && !mount.ReadOnly {
			bind = "--bind"
		}
		args = append(args, bind, p.volumes[mount.Name], mount.MountPath)
	}
	command := image.Entrypoint
	if len(container.Command) > 0 {
		command = container.Command
	}
	info, announce, err := os.Pipe()
	must(t, err)
	defer func() { _ = info.Close() }()
	cmd := exec.Command(Program(t, "bwrap"), slices.Concat(args, []string{"--remount-ro", "/", "--"}, command, container.Args)...)
	cmd.Env, cmd.ExtraFiles = slices.Concat(image.Env, p.environment(t, container)), []*os.File{announce}
	process, err := sandbox.StartProcess(cmd, p.cluster.env.WriteFile(t, p.Name+"-"+container.Name+".log", ""))
	_ = announce.Close()
	must(t, err)
	t.Cleanup(func() {
		if process.Kill(); t.Failed() {
			t.Logf("the end of the log of %s in %s/%s:\n%s", container.Name, p.Namespace, p.Name, clip(process.Tail(10)))
		}
	})
	var started struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(info).Decode(&started); err != nil {
		t.Fatalf("bubblewrap has not started, and needs user namespaces: %v\n%s", process.Wait(), process.Log())
	}
	return Container{process, started.PID}
}

func (p *PodSandbox) environment(t TB, container corev1.Container) []string {
	t.Helper()
	host, port, _ := net.SplitHostPort(p.cluster.Address)
	variables := []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			for _, earlier := range variables {
				name, value, _ := strings.Cut(earlier, "=")
				variable.Value = strings.ReplaceAll(variable.Value, "$("+name+")", value)
			}
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			variable.Value = p.Namespace
		default:
			t.Fatalf("the variable %s has a source that is not simulated", variable.Name)
		}
		variables = append(variables, variable.Name+"="+variable.Value)
	}
	return variables
}

package packages_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// runAsPod does the kubelet's work for a Deployment: it starts program with the container's arguments,
// variables and mounts, and the token of its ServiceAccount.
func runAsPod(t *testing.T, ref testenv.Ref, program string) {
	var d appsv1.Deployment
	env.Hub.Get(t, ref).Decode(t, &d)
	pod, root := d.Spec.Template.Spec, t.TempDir()
	container := pod.Containers[0]

	token := &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: pod.ServiceAccountName}}
	if err := env.Hub.Client.SubResource("token").Create(t.Context(), account, token); err != nil {
		t.Fatal(err)
	}
	cfg := rest.AnonymousClientConfig(env.Hub.Config())
	cfg.BearerToken = token.Status.Token

	cmd := exec.CommandContext(t.Context(), program, container.Args...)
	cmd.Env = []string{"KUBECONFIG=" + env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, cfg))}
	for _, variable := range container.Env {
		switch {
		case variable.ValueFrom != nil && variable.ValueFrom.FieldRef.FieldPath == "metadata.namespace":
			variable.Value = d.Namespace
		case strings.HasPrefix(variable.Value, "/"):
			variable.Value = root + variable.Value
		}
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	for _, mount := range container.VolumeMounts {
		must(0, os.MkdirAll(root+mount.MountPath, 0o700))
		for _, volume := range pod.Volumes {
			for name, content := range hubSecret(t, volume.Secret.SecretName) {
				if volume.Name == mount.Name {
					must(0, os.WriteFile(filepath.Join(root+mount.MountPath, name), content, 0o600))
				}
			}
		}
	}

	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	must(0, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The test's context has killed it.
		if log := output.String(); t.Failed() || strings.Contains(log, "forbidden") {
			t.Errorf("the provider's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
}

func TestAProviderProcessTakesTheBucketExampleToReady(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "provider")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./provider").CombinedOutput(); err != nil {
		t.Fatalf("build the provider: %v\n%s", err, output)
	}
	const repository = "crossplane-contrib/provider-aws"
	publish(t, repository+":v0.58.0", description("Provider", "provider-aws", "", ""),
		crd("aws.crossplane.io", "ProviderConfig", "v1beta1"), crd("s3.aws.crossplane.io", "Bucket", "v1beta1"),
		crd("iam.aws.crossplane.io", "Role", "v1beta1"), crd("iam.aws.crossplane.io", "Policy", "v1beta1"),
		crd("iam.aws.crossplane.io", "RolePolicyAttachment", "v1beta1"))
	env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1beta1, kind: ImageConfig, metadata: {name: aws},
  spec: {matchImages: [{prefix: %q}], registry: {authentication: {pullSecretRef: {name: registry}}}}}`, host+"/"+repository)

	example := func(name string) string { return testenv.Path("examples/cloud/" + name) }
	provider := env.Hub.Apply(t, strings.ReplaceAll(string(must(os.ReadFile(example("provider.yaml")))), "registry.example.com", host))
	waitHealthy(t, install(t, "Configuration", "bucket-app", buildAndPush(t, example("package"), "bucket-app:v1.0.0")))
	runAsPod(t, hubDeployment(waitHealthy(t, provider).Str("status.currentRevision")), program)
	env.Register(t, "media", env.Spoke("dev"), "environment=media")
	env.Hub.ApplyFile(t, example("environment.yaml"))
	claim := string(must(os.ReadFile(example("claim.yaml"))))
	checkBucketApp(t, env.Hub.Apply(t, claim))

	t.Run("after an upgrade to the real CRDs", func(t *testing.T) {
		documents := []string{description("Provider", "provider-aws", "", "")}
		for _, file := range must(filepath.Glob(testenv.Shared(t, "compat/aws-crds") + "/*.yaml")) {
			documents = append(documents, string(must(os.ReadFile(file))))
		}
		env.Hub.Patch(t, testenv.KindOf("pkg.crossplane.io/v1beta1", "DeploymentRuntimeConfig").Named("provider-aws"), "spec: {deploymentTemplate: {spec: {minReadySeconds: 1}}}")
		env.Hub.Patch(t, provider, "spec: {package: '"+publish(t, repository+":v0.58.1", documents...)+"'}")
		waitHealthy(t, provider)
		checkBucketApp(t, env.Hub.Apply(t, strings.Replace(claim, "name: thumbnails", "name: posters", 1)))
	})
}

func checkBucketApp(t *testing.T, claim testenv.Ref) {
	t.Helper()
	ready := env.Hub.WaitCondition(t, claim, "Ready", "True")
	composed := func(group, kind string) testenv.Resource {
		return env.Hub.List(t, testenv.KindOf(group+".aws.crossplane.io/v1beta1", kind), "crossplane.io/claim-name="+claim.Name)[0]
	}
	bucket, role, policy := composed("s3", "Bucket"), composed("iam", "Role"), composed("iam", "Policy")
	want(t, bucket, map[string]string{"spec.forProvider.paymentConfiguration.payer": "BucketOwner"})
	want(t, composed("iam", "RolePolicyAttachment"), map[string]string{
		"spec.forProvider.roleName": role.GetName(), "spec.forProvider.policyArn": policy.Str("status.atProvider.arn"),
	})
	namespace := "media-" + claim.Name
	for document, mentions := range map[string]string{
		policy.Str("spec.forProvider.document"):               `"arn:aws:s3:::` + bucket.GetName() + `/*"`,
		role.Str("spec.forProvider.assumeRolePolicyDocument"): `"system:serviceaccount:` + namespace + `:app"`,
	} {
		if !json.Valid([]byte(document)) || !strings.Contains(document, mentions) {
			t.Errorf("want JSON with %s, got %s", mentions, document)
		}
	}

	dev := env.Spoke("dev")
	want(t, dev.Get(t, testenv.Secret.In(namespace, "bucket")), map[string]string{"data.endpoint": base64.StdEncoding.EncodeToString([]byte(bucket.GetName()))})
	want(t, dev.Get(t, accountKind.In(namespace, "app")), map[string]string{"metadata.annotations[eks.amazonaws.com/role-arn]": role.Str("status.atProvider.arn")})
	want(t, dev.Get(t, testenv.Deployment.In(namespace, "app")), map[string]string{containerPath + "image": ready.Str("spec.image")})

	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, role.Ref())
	env.Hub.WaitGone(t, bucket.Ref())
}

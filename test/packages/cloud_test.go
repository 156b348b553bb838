package packages_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// runPod runs, until the test ends, a pod of a Deployment that has this many containers. Those that are not
// the package's are Vault's.
func runPod(t *testing.T, deployment testenv.Ref, containers int, provider string) {
	var found []testenv.Resource
	testenv.Eventually(t, func() error {
		found = slices.DeleteFunc(env.Hub.List(t, testenv.Pod, "pkg.crossplane.io/revision="+deployment.Name), func(r testenv.Resource) bool {
			return r.Len("spec.containers") != containers
		})
		return testenv.Expect(len(found) > 0, "%s has no pod with %d containers", deployment, containers)
	})
	// A provider that has been killed would hold this for a quarter of a minute.
	env.Hub.Delete(t, testenv.KindOf("coordination.k8s.io/v1", "Lease").In(deployment.Namespace, "provider-aws"))
	pod := env.Hub.NewPodSandbox(t, found[0])
	for _, container := range pod.Spec.InitContainers {
		running := pod.Start(t, container, testenv.HostImage(t, "vault"))
		testenv.Eventually(t, running.Ended)
		if err := running.Wait(); err != nil {
			t.Fatalf("%s: %v", container.Name, err)
		}
	}
	for _, container := range pod.Spec.Containers {
		program := "vault"
		if container.Name == "package-runtime" {
			program = provider
		}
		running := pod.Start(t, container, testenv.HostImage(t, program))
		t.Cleanup(func() {
			if running.Ended() == nil || strings.Contains(running.Log(), "forbidden") {
				t.Errorf("%s has ended, or was refused a request", container.Name)
			}
		})
	}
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
	deployment := hubDeployment(waitHealthy(t, provider).Str("status.currentRevision"))
	env.Register(t, "media", env.Spoke("dev"), "environment=media")
	env.Hub.ApplyFile(t, example("environment.yaml"))
	claim := string(must(os.ReadFile(example("claim.yaml"))))
	t.Run("with its own identity", func(t *testing.T) {
		runPod(t, deployment, 1, program)
		checkBucketApp(t, env.Hub.Apply(t, claim))
	})

	accessKey := useVault(t)
	runPod(t, deployment, 2, program)
	t.Run("with keys from Vault", func(t *testing.T) {
		bucket := checkBucketApp(t, env.Hub.Apply(t, strings.Replace(claim, "name: thumbnails", "name: banners", 1)))
		want(t, bucket, map[string]string{"status.atProvider.madeWith": accessKey})
	})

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

// checkBucketApp follows a claim to its deletion, and returns its bucket as it was when Ready.
func checkBucketApp(t *testing.T, claim testenv.Ref) testenv.Resource {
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
	env.Hub.WaitGone(t, claim)
	return bucket
}

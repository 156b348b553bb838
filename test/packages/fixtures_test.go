package packages_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/axle-hub/axle/internal/content/xpkg"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// publish pushes the documents as they are, without the checks of a build, and returns the image's name.
func publish(t *testing.T, repositoryAndTag string, documents ...string) string {
	t.Helper()
	stream := strings.Join(documents, "\n---\n")
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(0, w.WriteHeader(&tar.Header{Name: "package.yaml", Size: int64(len(stream))}))
	must(io.WriteString(w, stream))
	must(0, w.Close())
	layer := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }))

	image := host + "/" + repositoryAndTag
	client := must(xpkg.NewRegistry(filepath.Join(dir, "ca.pem"))).WithLogins(xpkg.Logins{host: authn.AuthConfig{Username: "axle", Password: password}})
	if err := client.Push(t.Context(), must(xpkg.ParseReference(image, "")), must(mutate.AppendLayers(empty.Image, layer))); err != nil {
		t.Fatal(err)
	}
	return image
}

// buildAndPush publishes a folder as a user would, and returns the image's name with its digest.
func buildAndPush(t *testing.T, folder, repositoryAndTag string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "built.xpkg")
	testenv.Run(t, "package", "build", folder, "--output", file).OK(t)
	return strings.TrimSpace(testenv.Command{
		Program: "axle", Env: []string{"DOCKER_CONFIG=" + dir},
		Args: []string{"package", "push", file, host + "/" + repositoryAndTag, "--ca-file", filepath.Join(dir, "ca.pem")},
	}.Run(t).OK(t))
}

// description is a crossplane.yaml. version only makes each image different.
func description(kind, name, version, spec string) string {
	return fmt.Sprintf(`{apiVersion: meta.pkg.crossplane.io/v1, kind: %s,
  metadata: {name: %s, annotations: {version: %q}}, spec: {%s}}`, kind, name, version, spec)
}

func plural(kind string) string { return strings.Replace(strings.ToLower(kind)+"s", "ys", "ies", 1) }

func crd(group, kind, version string, spec ...string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s},
  spec: {group: %[1]s, scope: Cluster, names: {kind: %[2]s, plural: %[3]s},
    versions: [{name: %[4]s, served: true, storage: true, subresources: {status: {}},
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}], %[5]s}}`,
		group, kind, plural(kind), version, strings.Join(spec, ", "))
}

func xrd(group, kind, specType string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.crossplane.io/v1, kind: CompositeResourceDefinition, metadata: {name: %[3]s.%[1]s},
  spec: {group: %[1]s, names: {kind: %[2]s, plural: %[3]s}, versions: [{name: v1, served: true, referenceable: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: %[4]s}}}}}}}]}}`,
		group, kind, plural(kind), specType)
}

// composition makes one ConfigMap on the hub, named after the composite, with the greeting.
func composition(group, kind, name, greeting string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: %s},
  spec: {compositeTypeRef: {apiVersion: %s/v1, kind: %s}, resources: [{name: map, readinessChecks: [{type: None}],
    base: {apiVersion: v1, kind: ConfigMap, data: {greeting: %q}},
    patches: [{fromFieldPath: metadata.name, toFieldPath: metadata.name},
      {fromFieldPath: metadata.name, toFieldPath: metadata.namespace, transforms: [{type: match, match: {
        patterns: [{type: regexp, regexp: ".*", result: default}]}}]}]}]}}`, name, group, kind, greeting)
}

// quickTrial is a runtime config under which an upgrade is not slowed by its trial.
func quickTrial(t *testing.T, name string) string {
	env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1beta1, kind: DeploymentRuntimeConfig, metadata: {name: %s},
  spec: {deploymentTemplate: {spec: {minReadySeconds: 1}}}}`, name)
	return "runtimeConfigRef: {name: " + name + "}"
}

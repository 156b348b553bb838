// Command provider stands in for provider-aws in tests. It is built on crossplane-runtime and starts
// as stock providers do, but its cloud is a map in memory.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	elect := flag.Bool("leader-election", false, "Hold a Lease in POD_NAMESPACE")
	flag.Parse()
	if err := run(*elect); err != nil {
		log.Fatal(err)
	}
}

func run(elect bool) error {
	ctrl.SetLogger(zap.New(zap.UseDevMode(true)))
	for _, variable := range []string{"TLS_SERVER_CERTS_DIR", "WEBHOOK_TLS_CERT_DIR", "TLS_CLIENT_CERTS_DIR", "ESS_TLS_CERTS_DIR"} {
		dir := os.Getenv(variable)
		if _, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	m, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:        metricsserver.Options{BindAddress: "0"},
		LeaderElection: elect, LeaderElectionID: "provider-aws", LeaderElectionNamespace: os.Getenv("POD_NAMESPACE"),
	})
	if err != nil {
		return err
	}
	const s3, iam = "s3.aws.crossplane.io", "iam.aws.crossplane.io"
	type bucket struct{}
	type role struct{}
	type policy struct{}
	type attachment struct{}
	for _, err := range []error{
		serve[bucket](m, s3, "Bucket", "arn:aws:s3:::"),
		serve[role](m, iam, "Role", "arn:aws:iam::111122223333:role/"),
		serve[policy](m, iam, "Policy", "arn:aws:iam::111122223333:policy/"),
		serve[attachment](m, iam, "RolePolicyAttachment", ""),
	} {
		if err != nil {
			return err
		}
	}
	return m.Start(ctrl.SetupSignalHandler())
}

func serve[K any](m ctrl.Manager, group, name, arnPrefix string) error {
	version := schema.GroupVersion{Group: group, Version: "v1beta1"}
	m.GetScheme().AddKnownTypeWithName(version.WithKind(name), &thing[K]{})
	m.GetScheme().AddKnownTypeWithName(version.WithKind(name+"List"), &things[K]{})
	metav1.AddToGroupVersion(m.GetScheme(), version)

	cloud := &cloud[K]{arnPrefix: arnPrefix}
	connect := func(ctx context.Context, t *thing[K]) (managed.TypedExternalClient[*thing[K]], error) {
		config := &unstructured.Unstructured{}
		config.SetAPIVersion("aws.crossplane.io/v1beta1")
		config.SetKind("ProviderConfig")
		if err := m.GetClient().Get(ctx, client.ObjectKey{Name: t.Spec.ProviderConfigReference.Name}, config); err != nil {
			return nil, err
		}
		path, fromFile, _ := unstructured.NestedString(config.Object, "spec", "credentials", "fs", "path")
		if !fromFile {
			return session[K]{cloud, ""}, nil
		}
		credentials, err := os.ReadFile(path)
		key := accessKey.FindSubmatch(credentials)
		if key == nil {
			return nil, fmt.Errorf("%s has no AWS keys: %w", path, err)
		}
		return session[K]{cloud, string(key[1])}, nil
	}
	return ctrl.NewControllerManagedBy(m).Named(name).For(&thing[K]{}).WithEventFilter(resource.DesiredStateChanged()).Complete(
		managed.NewReconciler(m, resource.ManagedKind(version.WithKind(name)),
			managed.WithTypedExternalConnector(managed.TypedExternalConnectorFn[*thing[K]](connect)),
			managed.WithCreationGracePeriod(0), // Its cloud is never behind.
			managed.WithLogger(logging.NewLogrLogger(m.GetLogger().WithName(name)))))
}

var accessKey = regexp.MustCompile(`\[default\]\naws_access_key_id = (\w+)\naws_secret_access_key = \S+\n`)

// A session tells in the status which access key it has.
type session[K any] struct {
	*cloud[K]
	accessKey string
}

func (s session[K]) Observe(ctx context.Context, t *thing[K]) (managed.ExternalObservation, error) {
	seen, err := s.cloud.Observe(ctx, t)
	if t.Status.AtProvider != nil {
		t.Status.AtProvider["madeWith"] = s.accessKey
	}
	return seen, err
}

// A cloud holds the things of one kind, by their external names.
type cloud[K any] struct {
	arnPrefix string
	existing  sync.Map
}

func (c *cloud[K]) Observe(_ context.Context, t *thing[K]) (managed.ExternalObservation, error) {
	name := meta.GetExternalName(t)
	if _, exists := c.existing.Load(name); !exists {
		return managed.ExternalObservation{}, nil
	}
	seen := managed.ExternalObservation{ResourceExists: true, ResourceUpToDate: true}
	if c.arnPrefix != "" {
		// The real schemas of roles and attachments require these fields.
		t.Status.AtProvider = map[string]any{"arn": c.arnPrefix + name, "roleID": name, "attachedPolicyArn": name}
	}
	if region, isBucket := t.Spec.ForProvider["locationConstraint"].(string); isBucket {
		seen.ConnectionDetails = managed.ConnectionDetails{"endpoint": []byte(name), "region": []byte(region)}
		// Real providers write the cloud's defaults back into the spec.
		if t.Spec.ForProvider["paymentConfiguration"] == nil {
			t.Spec.ForProvider["paymentConfiguration"] = map[string]any{"payer": "BucketOwner"}
			seen.ResourceLateInitialized = true
		}
	}
	t.SetConditions(xpv2.Available())
	return seen, nil
}

func (c *cloud[K]) Create(_ context.Context, t *thing[K]) (managed.ExternalCreation, error) {
	c.existing.Store(meta.GetExternalName(t), true)
	return managed.ExternalCreation{}, nil
}

func (c *cloud[K]) Update(context.Context, *thing[K]) (managed.ExternalUpdate, error) {
	return managed.ExternalUpdate{}, nil
}

func (c *cloud[K]) Delete(_ context.Context, t *thing[K]) (managed.ExternalDelete, error) {
	c.existing.Delete(meta.GetExternalName(t))
	return managed.ExternalDelete{}, nil
}

func (c *cloud[K]) Disconnect(context.Context) error { return nil }

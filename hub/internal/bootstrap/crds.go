package bootstrap

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/apis/crds"
)

const (
	// revision orders the CRDs of all releases. It grows with each change to any of them, which a test checks.
	revision = 1
	// revisionAnnotation holds the revision of the hub that last wrote a CRD.
	revisionAnnotation = "axle.dev/crd-revision"

	servedTimeout = 2 * time.Minute
)

type crd = apiextensionsv1.CustomResourceDefinition

func installCRDs(ctx context.Context, c client.Client, o Options) error {
	wanted, err := wantedCRDs(o)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, want := range wanted {
		group.Go(func() error {
			raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
			if err := retry.OnError(retry.DefaultBackoff, raced, func() error { return installCRD(ctx, c, want) }); err != nil {
				return fmt.Errorf("install the CRD %s: %w", want.Name, err)
			}
			if err := waitUntilServed(ctx, c, want); err != nil {
				return fmt.Errorf("wait for the CRD %s to be served: %w", want.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// wantedCRDs returns the hub's CRDs by name, as the API server would store them.
func wantedCRDs(o Options) (map[string]*crd, error) {
	all, err := crds.All()
	wanted := map[string]*crd{}
	for _, want := range all {
		if want.Spec.Group != "bitnami.com" || o.SealedSecrets {
			apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&want.Spec)
			metav1.SetMetaDataAnnotation(&want.ObjectMeta, revisionAnnotation, strconv.Itoa(revision))
			wanted[want.Name] = want
		}
	}
	return wanted, err
}

func installCRD(ctx context.Context, c client.Client, want *crd) error {
	have := &crd{}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(want), have); {
	case apierrors.IsNotFound(err):
		return c.Create(ctx, want.DeepCopy())
	case err != nil:
		return err
	case revisionOf(have) > revision:
		log.FromContext(ctx).Info("Leaving a CRD as a newer release installed it", "name", want.Name)
	}
	if next := upgraded(have, want); next != nil {
		return c.Update(ctx, next)
	}
	return nil
}

// revisionOf is zero for a CRD that has none.
func revisionOf(c *crd) int {
	n, _ := strconv.Atoi(c.Annotations[revisionAnnotation])
	return n
}

// upgraded returns what to write over a CRD, or nil. That of a newer release stays, also after a
// rollback: an older schema would have the API server drop the newer fields from every resource.
func upgraded(have, want *crd) *crd {
	if revisionOf(have) > revision {
		return nil
	}
	next := have.DeepCopy()
	next.Spec, next.OwnerReferences = *want.Spec.DeepCopy(), nil // An owner's deletion would take every resource.
	keepStoredVersions(next, have)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, revisionAnnotation, strconv.Itoa(revision))
	if equality.Semantic.DeepEqual(have, next) {
		return nil
	}
	return next
}

// keepStoredVersions keeps readable what was stored in a version that this hub does not serve.
func keepStoredVersions(want, have *crd) {
	for _, name := range have.Status.StoredVersions {
		if !slices.ContainsFunc(want.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name }) {
			version := want.Spec.Versions[0].DeepCopy()
			version.Name, version.Served, version.Storage = name, false, false
			want.Spec.Versions = append(want.Spec.Versions, *version)
		}
	}
}

func waitUntilServed(ctx context.Context, c client.Client, want *crd) error {
	kind := schema.GroupKind{Group: want.Spec.Group, Kind: want.Spec.Names.Kind}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, servedTimeout, true, func(ctx context.Context) (bool, error) {
		have := &crd{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(want), have); err != nil {
			return false, err
		}
		if !apihelpers.IsCRDConditionTrue(have, apiextensionsv1.Established) {
			return false, nil
		}
		_, missing := c.RESTMapper().RESTMapping(kind, want.Spec.Versions[0].Name)
		return missing == nil, nil
	})
}

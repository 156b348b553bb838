package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/internal/names"
)

const (
	// hashAnnotation identifies the spec that the hub installed, before the server's defaults.
	hashAnnotation = "axle.dev/spec-hash"
	servedTimeout  = 2 * time.Minute
)

type crd = apiextensionsv1.CustomResourceDefinition

func installCRDs(ctx context.Context, c client.Client, o Options) error {
	all, err := crds.All()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, want := range all {
		if want.Spec.Group == "bitnami.com" && !o.SealedSecrets {
			continue
		}
		group.Go(func() error {
			raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
			if err := retry.OnError(retry.DefaultBackoff, raced, func() error { return put(ctx, c, want.DeepCopy()) }); err != nil {
				return fmt.Errorf("install the CRD %s: %w", want.Name, err)
			}
			if err := awaitServed(ctx, c, want); err != nil {
				return fmt.Errorf("wait for the CRD %s to be served: %w", want.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func put(ctx context.Context, c client.Client, want *crd) error {
	spec, err := json.Marshal(want.Spec)
	if err != nil {
		return err
	}
	hash := names.Hash(string(spec))
	have := &crd{}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(want), have); {
	case apierrors.IsNotFound(err):
		metav1.SetMetaDataAnnotation(&want.ObjectMeta, hashAnnotation, hash)
		return c.Create(ctx, want)
	case err != nil:
		return err
	case have.Annotations[hashAnnotation] == hash && len(have.OwnerReferences) == 0:
		return nil
	}
	keepStoredVersions(want, have)
	have.Spec, have.OwnerReferences = want.Spec, nil // An owner's deletion would take every resource.
	metav1.SetMetaDataAnnotation(&have.ObjectMeta, hashAnnotation, hash)
	return c.Update(ctx, have)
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

func awaitServed(ctx context.Context, c client.Client, want *crd) error {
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

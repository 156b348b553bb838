package removal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// AnnotationRetained names the RetainedResource of a resource on the hub, for as long as it is retained.
const AnnotationRetained = keys.StatePrefix + "retained"

// OriginOf returns who created a resource that a composite or a Source holds.
func OriginOf(resource metav1.Object) deletion.Origin {
	if resource.GetAnnotations()[keys.AnnotationAdopted] != "" {
		return deletion.Adopted
	}
	return deletion.Made
}

// OwnsAdopted reports whether any of these says that adopted resources count as made.
func OwnsAdopted(holders ...metav1.Object) bool {
	return slices.ContainsFunc(holders, func(o metav1.Object) bool { return o.GetAnnotations()[keys.AnnotationOwn] == "true" })
}

// NameOf converts a reference to the form that a RetainedResource has.
func NameOf(ref lineage.Ref) fleetv1.ResourceName {
	return fleetv1.ResourceName{APIVersion: ref.GroupVersion().String(), Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// recordName returns the name of a resource's RetainedResource. The spoke is empty for the hub.
func recordName(spoke string, r fleetv1.ResourceName) string {
	group := schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).Group
	prefix := strings.Trim(notInName.ReplaceAllString(strings.ToLower(r.Name+"-"+cmp.Or(spoke, "hub")), "-"), "-")
	return names.Hashed(prefix, spoke, group, r.Kind, r.Namespace, r.Name)
}

// Records writes RetainedResources.
type Records struct {
	Client client.Client
	// Live reads from the API server.
	Live client.Reader
}

// Retain records a resource, and returns the record's name. It replaces the spec of an earlier record, so
// that an action meant for earlier data does not delete today's. A resource on the hub must then be given
// AnnotationRetained.
func (r Records) Retain(ctx context.Context, spec fleetv1.RetainedResourceSpec) (string, error) {
	spec.Since = metav1.NowMicro()
	record := &fleetv1.RetainedResource{ObjectMeta: metav1.ObjectMeta{Name: recordName(spec.Spoke, spec.Resource)}, Spec: spec}
	err := r.Client.Create(ctx, record)
	if apierrors.IsAlreadyExists(err) {
		if err = r.Live.Get(ctx, client.ObjectKeyFromObject(record), record); err == nil {
			record.Spec = spec
			err = r.Client.Update(ctx, record)
		}
	}
	if err != nil {
		return "", fmt.Errorf("record that %s is retained: %w", spec.Describe(), err)
	}
	return record.Name, nil
}

// TakeBack deletes the record of a resource on the hub that is wanted again. The caller then removes
// AnnotationRetained.
func (r Records) TakeBack(ctx context.Context, resource metav1.Object) error {
	name := resource.GetAnnotations()[AnnotationRetained]
	if err := r.Client.Delete(ctx, &fleetv1.RetainedResource{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete RetainedResource %s: %w", name, err)
	}
	return nil
}

// UncomposePatch returns the fields of a merge patch to metadata that take a composite's marks off a resource.
func UncomposePatch(resource metav1.Object) map[string]any {
	return map[string]any{
		"annotations":     nulls(lineage.AnnotationParent, lineage.AnnotationParentUID, keys.AnnotationRendered, keys.AnnotationResourceName),
		"labels":          nulls(keys.LabelComposite, keys.LabelClaimName, keys.LabelClaimNamespace),
		"ownerReferences": lineage.WithoutController(resource),
	}
}

// UnmarkPatch returns the fields of a merge patch to metadata that leave a resource on the hub as if no
// composite or Source had held it.
func UnmarkPatch(resource metav1.Object) map[string]any {
	fields := map[string]any{}
	annotations := nulls(keys.AnnotationAdopted, AnnotationRetained, keys.AnnotationApplied, fleetv1.AnnotationSource)
	if resource.GetAnnotations()[lineage.AnnotationParent] != "" {
		fields = UncomposePatch(resource)
		composed, _ := fields["annotations"].(map[string]any)
		maps.Copy(annotations, composed)
	}
	fields["annotations"] = annotations
	return fields
}

func nulls(names ...string) map[string]any {
	fields := make(map[string]any, len(names))
	for _, name := range names {
		fields[name] = nil
	}
	return fields
}

const byClaim = "retained.claim"

func claimKey(claim fleetv1.ResourceName) string {
	return lineage.Reference(claim).Ref().GroupKind().String() + "/" + claim.Namespace + "/" + claim.Name
}

// IndexRecords prepares the cache for OfClaim.
func IndexRecords(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &fleetv1.RetainedResource{}, byClaim, func(o client.Object) []string {
		if record, ok := o.(*fleetv1.RetainedResource); ok && record.Spec.Claim != nil {
			return []string{claimKey(*record.Spec.Claim)}
		}
		return nil
	})
}

// OfClaim returns a claim's records, sorted by name. They belong to the cache.
func (r Records) OfClaim(ctx context.Context, claim lineage.Ref) ([]fleetv1.RetainedResource, error) {
	var list fleetv1.RetainedResourceList
	if err := r.Client.List(ctx, &list, client.MatchingFields{byClaim: claimKey(NameOf(claim))}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list RetainedResources: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b fleetv1.RetainedResource) int { return cmp.Compare(a.Name, b.Name) })
	return list.Items, nil
}

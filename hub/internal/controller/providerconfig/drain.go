package providerconfig

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const (
	// recheckDrain is how often the caches are asked what still needs a spoke that is being drained.
	recheckDrain = time.Second
	maxNamed     = 3
)

// dependents are what keeps a spoke from being drained.
type dependents struct {
	// claims have a resource or a copy there, and objects belong to no claim.
	claims, objects sets.Set[string]
	// retained are records, whose data can be deleted only while the hub has a way to the spoke.
	retained sets.Set[string]
}

func (d dependents) none() bool { return len(d.claims)+len(d.objects)+len(d.retained) == 0 }

// reportDrain gives a spoke that a Source prunes the condition Drained, and takes it from any other.
func (p *provider) reportDrain(ctx context.Context, config *spokev1.ProviderConfig, conditions *[]metav1.Condition) (waits bool, _ error) {
	if config.Annotations[keys.AnnotationPrunedBy] == "" {
		meta.RemoveStatusCondition(conditions, keys.Drained)
		return false, nil
	}
	d, err := p.dependentsOf(ctx, config.Name)
	if err != nil {
		return false, fmt.Errorf("find what needs the spoke: %w", err)
	}
	c := drained(config.Name, d, meta.IsStatusConditionFalse(*conditions, keys.Reachable))
	c.ObservedGeneration = config.Generation
	status.Set(conditions, c)
	return !d.none(), nil
}

func (p *provider) dependentsOf(ctx context.Context, spoke string) (dependents, error) {
	d := dependents{sets.New[string](), sets.New[string](), sets.New[string]()}
	for _, name := range p.users.of(spoke) {
		object, _ := p.h.Store.Peek(objectv1.ObjectKind, types.NamespacedName{Name: name})
		if object != nil && claimOf(object) != "" {
			d.claims.Insert(claimOf(object))
		} else {
			d.objects.Insert(name)
		}
	}
	if err := addRetained(ctx, p.h.Client, spoke, d.retained); err != nil || !d.none() {
		return d, err
	}
	// What costs more is asked last: a copy may have no Object, and the record that the last Object
	// made as it went may not be in the cache yet.
	if err := p.addCopies(ctx, spoke, d.claims); err != nil || !d.none() {
		return d, err
	}
	return d, addRetained(ctx, p.h.Reader, spoke, d.retained)
}

func claimOf(o metav1.Object) string {
	if labels := o.GetLabels(); labels[keys.LabelClaimName] != "" {
		return labels[keys.LabelClaimNamespace] + "/" + labels[keys.LabelClaimName]
	}
	return ""
}

func addRetained(ctx context.Context, from client.Reader, spoke string, names sets.Set[string]) error {
	var records fleetv1.RetainedResourceList
	err := from.List(ctx, &records, client.UnsafeDisableDeepCopy)
	for i := range records.Items {
		if records.Items[i].Spec.Spoke == spoke {
			names.Insert(records.Items[i].Name)
		}
	}
	return err
}

func (p *provider) addCopies(ctx context.Context, spoke string, claims sets.Set[string]) error {
	var xrds xpv1.CompositeResourceDefinitionList
	if err := p.h.Client.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range xrds.Items {
		composites, err := p.h.Store.List(ctx, xrds.Items[i].ServedCompositeGVK())
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return err
		}
		for _, c := range composites {
			if c.DeletionTimestamp == nil && claimOf(c) != "" && xr.SpokeOf(c.Unstructured()) == spoke {
				claims.Insert(claimOf(c))
			}
		}
	}
	return nil
}

// drained says what a spoke waits for, and what ends each wait.
func drained(spoke string, d dependents, unreachable bool) metav1.Condition {
	if d.none() {
		return status.New(keys.Drained, metav1.ConditionTrue, keys.Drained, "")
	}
	var parts []string
	for _, group := range []struct {
		names  sets.Set[string]
		format string
	}{
		{d.claims, "waiting for claims to leave (%s): the condition Placed of each says what holds it up, and one without placement must be deleted or name another spoke"},
		{d.objects, "waiting for Objects (%s): delete them, or have them name another spoke"},
		{d.retained, "waiting for a decision on retained data (%s): run `axle retained delete` or `axle retained release` for each"},
	} {
		if len(group.names) > 0 {
			parts = append(parts, fmt.Sprintf(group.format, some(group.names)))
		}
	}
	orphan := "`axle spoke remove " + spoke + " --orphan`"
	if unreachable {
		parts = append([]string{"the spoke is unreachable, so nothing is removed from it: if it is gone for good, run " + orphan}, parts...)
	} else {
		parts = append(parts, "to leave it all running there instead, run "+orphan)
	}
	return status.New(keys.Drained, metav1.ConditionFalse, reasonInUse, strings.Join(append(parts, "to keep the spoke, put its file back"), "; "))
}

func some(names sets.Set[string]) string {
	text := strings.Join(sets.List(names)[:min(len(names), maxNamed)], ", ")
	if more := len(names) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

package composite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/delivery/mirror"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// inputs is a render's view of the hub. Whatever it reads wakes the composite when it changes.
type inputs struct {
	read      *reader
	pass      *fence.Checker
	functions render.Functions
	mirrors   mirrorReader
	// pins is nil unless a rollout governs the composite.
	pins *pinner
	// retriable is set if the render depended on something that can mend with no change to wake the composite.
	retriable bool
}

// forRender returns the input of a render of next, the composite as it will be saved.
func (in *inputs) forRender(ctx context.Context, c composite, next *unstructured.Unstructured, found children) (input render.Input, err error) {
	input = render.Input{
		Composite: xr.WithRemovedFields(next), Lookup: in, Secrets: in, Functions: in,
		IsComposite: in.read.kinds.hasFleet, IgnoreFleet: !in.read.kinds.hasFleet(c.ref.GroupKind()),
	}
	if input.ConnectionDetails, err = publishedDetails(ctx, in.read, in.pass, c, next); err != nil {
		return input, err
	}
	for _, child := range found {
		var observed render.Observed
		if child.live != nil {
			if observed.Resource, err = in.mirrors.fillIn(child.live); err != nil {
				return input, err
			}
			if observed.ConnectionDetails, err = childDetails(ctx, in.read, in.pass, child.live); err != nil {
				return input, err
			}
		}
		input.Observed = append(input.Observed, observed)
	}
	return input, nil
}

// Resources implements render.Lookup. The fence refuses a foreign resource that is asked for by
// name, and hides one from a search by labels.
func (in *inputs) Resources(ctx context.Context, selector render.Selector) (found []*unstructured.Unstructured, _ error) {
	kind := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind)
	items, err := in.read.list(ctx, kind, selector)
	if err = ignoreNotServed(err); err == nil && in.pins != nil && kind.GroupKind() == revisions.ConfigKind.GroupKind() {
		found, items, err = in.pins.environmentConfigs(ctx, selector, items)
	}
	if err != nil {
		in.retriable = true
		return nil, err
	}
	for _, item := range items {
		if err := in.pass.CheckRead(ctx, lineage.To(kind, item)); fence.IsRefused(err) && selector.Name == "" {
			continue
		} else if err != nil {
			in.retriable = true
			return nil, err
		}
		u, err := in.mirrors.fillIn(item.Unstructured())
		if err == nil && kind == connection.SecretKind {
			_, err = in.read.secret(ctx, item.Key()) // This learns its values for redaction.
		}
		if err != nil {
			return nil, err
		}
		found = append(found, u)
	}
	return found, nil
}

// Secret implements render.Secrets. The fence does not apply: the Composition's author names a
// step's credentials, and no claim can.
func (in *inputs) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	secret, err := in.read.secret(ctx, client.ObjectKey{Namespace: namespace, Name: name})
	if secret == nil {
		return nil, cmp.Or(err, fmt.Errorf("there is no Secret %s/%s", namespace, name))
	}
	return secret.Data, nil
}

// RunFunction implements render.Functions.
func (in *inputs) RunFunction(ctx context.Context, name string, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	in.read.dependOn(lineage.ID{GroupKind: functionKind, Name: name})
	rsp, err := in.functions.RunFunction(ctx, name, req)
	builtIn := errors.Is(err, render.ErrUnknownFunction) || errors.As(err, new(render.AliasError))
	in.retriable = in.retriable || !builtIn
	return rsp, err
}

// A spoke's report that changes no status wakes nobody, so a composite that waits for one polls: soon
// while the report is due at any moment, and otherwise seldom.
const (
	reportDue  = time.Second
	reportLate = 5 * time.Second
)

// mirrors holds, by the UID of each withheld Object, the spoke's resource as it was last reported.
type mirrors map[types.UID]json.RawMessage

// A mirrorReader gives a render the values that a withheld Object's status leaves out.
type mirrorReader struct {
	fleet *delivery.Fleet
	// needed is set if the render may read an Object's mirror.
	needed bool
	// previous are the mirrors of the last render, and current those of this one.
	previous, current mirrors
}

// fillIn returns a resource as a render is to see it. A render without the withheld values would
// deliver placeholders, or drop resources, so it waits for them.
func (m *mirrorReader) fillIn(u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !m.needed || !mirror.Withheld(u) {
		return u, nil
	}
	live := mirror.Report(m.fleet, u).Live
	if len(live) == 0 {
		// A changed Object has no report until its spoke answers, and that may take another render.
		live = m.previous[u.GetUID()]
	}
	if len(live) == 0 && u.GetDeletionTimestamp() == nil {
		why := fmt.Errorf("waiting for the spoke of %s to report the values that its status withholds", refTo(u))
		if conditionOf(u, keys.Synced).Status == metav1.ConditionTrue {
			return nil, waitSilently(reportDue, why) // The hub has just started.
		}
		return nil, blocked.WaitingUpTo(reportLate, "%w", why)
	}
	if m.current == nil {
		m.current = mirrors{}
	}
	m.current[u.GetUID()] = live
	return mirror.With(u, live), nil
}

package object

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

const (
	// maxObjectSize is etcd's default limit of 1.5 MiB, less room for conditions, drift and managed fields.
	maxObjectSize = 1472 << 10
	// manifestReserve is kept free for an Object's spec, which a large mirror could otherwise keep from growing.
	// It is Kubernetes' limit for a ConfigMap or a Secret.
	manifestReserve = 1 << 20

	maxOmitted        = 8
	maxFieldName      = 64
	maxTrimmedMessage = 128
)

var errTooLarge = blocked.Stalledf(reasonTooLarge, "the Object leaves no room for its status within the limit of the hub's etcd, 1.5 MiB by default: make its manifest smaller")

// mirrorLimit returns how large the mirror may be in an Object that has size bytes without its status.
// writes is false for an Object that only observes, whose manifest does not grow.
func mirrorLimit(size int, writes bool) int {
	if writes {
		size = max(size, manifestReserve)
	}
	return maxObjectSize - size
}

// A trimLevel says how much of a status is given up. The limit of the hub's etcd cannot be read, so only a
// refused write leads to the next level.
type trimLevel int

const (
	// trimToFit truncates the mirror to its limit.
	trimToFit trimLevel = iota
	// trimMirror truncates it to the resource's identity.
	trimMirror
	// trimMessages also drops the drift, and shortens the messages.
	trimMessages
	// trimToOneCondition leaves only a condition that says why there is no more.
	trimToOneCondition
	// trimAll leaves no status, which is better than one that is out of date.
	trimAll
)

// trimStatus returns the part of next that is written at a level. was is the stored status.
func trimStatus(next, was objectv1.ObjectStatus, limit int, level trimLevel) objectv1.ObjectStatus {
	switch level {
	case trimAll:
		return objectv1.ObjectStatus{}
	case trimToOneCondition:
		why := objectv1.ObjectStatus{ObservedGeneration: next.ObservedGeneration}
		if old := meta.FindStatusCondition(was.Conditions, keys.Synced); old != nil {
			why.Conditions = []metav1.Condition{*old}
		}
		c := status.New(keys.Synced, metav1.ConditionFalse, reasonTooLarge, errTooLarge.Error())
		c.ObservedGeneration = next.ObservedGeneration
		status.Set(&why.Conditions, c)
		return why
	case trimMessages:
		next.Drift, next.UnknownFields, next.Conditions = nil, nil, slices.Clone(next.Conditions)
		for i := range next.Conditions {
			next.Conditions[i].Message = truncate(next.Conditions[i].Message, maxTrimmedMessage)
		}
		limit = 0
	case trimMirror:
		limit = 0
	}
	next.AtProvider = truncateMirror(next.AtProvider, limit)
	return next
}

// truncateMirror leaves out the resource's largest fields until the rest fits in limit, and at last all
// metadata but its identity. A field is whole or absent, so that no reader takes a part for all of it.
func truncateMirror(mirror *objectv1.ObjectObservation, limit int) *objectv1.ObjectObservation {
	var fields map[string]json.RawMessage
	if mirror == nil || len(mirror.Manifest.Raw) <= limit || json.Unmarshal(mirror.Manifest.Raw, &fields) != nil {
		return mirror
	}
	cut, size := &objectv1.ObjectObservation{Omitted: slices.Clone(mirror.Omitted)}, len(mirror.Manifest.Raw)
	omit := func(name string, rest json.RawMessage) {
		size -= len(fields[name]) - len(rest)
		if fields[name] = rest; rest == nil {
			delete(fields, name)
		}
		if len(cut.Omitted) < maxOmitted {
			cut.Omitted = append(cut.Omitted, truncate(name, maxFieldName))
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(fields), func(a, b string) int {
		return cmp.Or(len(fields[b])-len(fields[a]), cmp.Compare(a, b))
	}) {
		if size > limit && name != "apiVersion" && name != "kind" && name != "metadata" {
			omit(name, nil)
		}
	}
	if identity, reduced := identityIn(fields["metadata"]); size > limit && reduced {
		omit("metadata", identity)
	}
	raw, _ := json.Marshal(fields) // It was JSON a moment ago.
	cut.Manifest = runtime.RawExtension{Raw: raw}
	return cut
}

// identityIn reduces metadata to what identifies the resource. It keeps the resourceVersion, so that any
// change of the resource still changes the mirror, and wakes those who read it.
func identityIn(metadata json.RawMessage) (identity json.RawMessage, reduced bool) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(metadata, &fields) // Metadata of another shape has nothing to leave out.
	all := len(fields)
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return !slices.Contains([]string{"name", "namespace", "uid", "resourceVersion"}, name)
	})
	identity, _ = json.Marshal(fields) // It was JSON a moment ago.
	return identity, len(fields) < all
}

// truncate returns text with at most limit characters.
func truncate(text string, limit int) string {
	if fmt.Sprintf("%.*s", limit, text) == text {
		return text
	}
	return fmt.Sprintf("%.*s…", limit-1, text)
}

// typeSizeError turns etcd's refusals of a large write into RequestEntityTooLarge. The API server passes
// them on as text, with no code of their own.
func typeSizeError(err error) error {
	if err != nil && (strings.Contains(err.Error(), "etcdserver: request is too large") || strings.Contains(err.Error(), "message larger than max")) {
		return apierrors.NewRequestEntityTooLargeError(err.Error())
	}
	return err
}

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
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

const (
	// storable is etcd's default limit of 1.5 MiB, less room for conditions, drift and managed fields.
	storable = 1472 << 10
	// manifestRoom is kept for an Object's spec, which its own status could otherwise keep from growing.
	// It is Kubernetes' limit for a ConfigMap or a Secret.
	manifestRoom = 1 << 20

	maxOmitted   = 8
	maxFieldName = 64
	terseMessage = 128
)

// errTooLarge is the stall of an Object that can be stored only without what the hub must add to it.
var errTooLarge = &stall{"TooLarge", "the Object leaves no room for its status within the limit of the hub's etcd, 1.5 MiB by default: make its manifest smaller"}

// tooLarge reports whether a write was refused for its size. etcd's refusals have no code of their own.
func tooLarge(err error) bool {
	return err != nil && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "etcdserver: request is too large") || strings.Contains(err.Error(), "message larger than max"))
}

// mirrorRoom returns how large the mirror may be in an Object that has size bytes without its status.
func mirrorRoom(size int, writes bool) int {
	if writes {
		size = max(size, manifestRoom)
	}
	return storable - size
}

// A brevity says how much of a status is given up. Only a refusal leads to the next, since the limit
// of the hub's etcd cannot be read.
type brevity int

const (
	// complete cuts the mirror to its room, and leastMirror to the resource's identity.
	complete brevity = iota
	leastMirror
	// terse also drops the drift, and shortens the messages.
	terse
	// onlyWhy is one condition that says why there is no more.
	onlyWhy
	// blank is no status, which is better than one that is out of date.
	blank
)

// fit returns what is written of next, the status that follows was.
func fit(next, was objectv1.ObjectStatus, room int, b brevity) objectv1.ObjectStatus {
	switch b {
	case blank:
		return objectv1.ObjectStatus{}
	case onlyWhy:
		why := objectv1.ObjectStatus{ObservedGeneration: next.ObservedGeneration}
		if old := meta.FindStatusCondition(was.Conditions, keys.Synced); old != nil {
			why.Conditions = []metav1.Condition{*old}
		}
		c := status.New(keys.Synced, metav1.ConditionFalse, errTooLarge.reason, errTooLarge.message)
		c.ObservedGeneration = next.ObservedGeneration
		status.Set(&why.Conditions, c)
		return why
	case terse:
		next.Drift, next.Conditions = nil, slices.Clone(next.Conditions)
		for i := range next.Conditions {
			next.Conditions[i].Message = clip(next.Conditions[i].Message, terseMessage)
		}
		room = 0
	case leastMirror:
		room = 0
	}
	next.AtProvider = cutMirror(next.AtProvider, room)
	return next
}

// cutMirror leaves out the resource's largest fields until the rest fits in room, and at last all
// metadata but its identity. A field is whole or absent, so that nobody takes a part for all of it.
func cutMirror(mirror *objectv1.ObjectObservation, room int) *objectv1.ObjectObservation {
	var fields map[string]json.RawMessage
	if mirror == nil || len(mirror.Manifest.Raw) <= room || json.Unmarshal(mirror.Manifest.Raw, &fields) != nil {
		return mirror
	}
	cut, size := &objectv1.ObjectObservation{Omitted: slices.Clone(mirror.Omitted)}, len(mirror.Manifest.Raw)
	omit := func(name string, rest json.RawMessage) {
		size -= len(fields[name]) - len(rest)
		if fields[name] = rest; rest == nil {
			delete(fields, name)
		}
		if len(cut.Omitted) < maxOmitted {
			cut.Omitted = append(cut.Omitted, clip(name, maxFieldName))
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(fields), func(a, b string) int {
		return cmp.Or(len(fields[b])-len(fields[a]), cmp.Compare(a, b))
	}) {
		if size > room && name != "apiVersion" && name != "kind" && name != "metadata" {
			omit(name, nil)
		}
	}
	if identity, less := identityIn(fields["metadata"]); size > room && less {
		omit("metadata", identity)
	}
	raw, _ := json.Marshal(fields) // It was JSON a moment ago.
	cut.Manifest = runtime.RawExtension{Raw: raw}
	return cut
}

// identityIn keeps the version too, so that any change of the resource still wakes those who read its mirror.
func identityIn(metadata json.RawMessage) (identity json.RawMessage, less bool) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(metadata, &fields) // Metadata of another shape has nothing to leave out.
	all := len(fields)
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return !slices.Contains([]string{"name", "namespace", "uid", "resourceVersion"}, name)
	})
	identity, _ = json.Marshal(fields) // It was JSON a moment ago.
	return identity, len(fields) < all
}

// clip returns text with at most limit characters.
func clip(text string, limit int) string {
	if fmt.Sprintf("%.*s", limit, text) == text {
		return text
	}
	return fmt.Sprintf("%.*s…", limit-1, text)
}

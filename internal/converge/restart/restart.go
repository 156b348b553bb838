// Package restart decides when a workload's pods are to restart because a Secret or a ConfigMap that
// they use has changed. It makes no request and has no clock. Start with Decide.
package restart

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

// The kinds of a Source.
const (
	Secret    = "Secret"
	ConfigMap = "ConfigMap"
)

// Source is a Secret or a ConfigMap in the workload's namespace.
type Source struct{ Kind, Name string }

func (s Source) String() string { return s.Kind + "/" + s.Name }

// IsWorkload reports whether a resource is of a kind that replaces its pods when their template changes.
func IsWorkload(resource map[string]any) bool {
	return field.Text(resource, "apiVersion") == "apps/v1" &&
		slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, field.Text(resource, "kind"))
}

// Wanted reports whether a resource is a workload that has opted in.
func Wanted(resource map[string]any) bool {
	return IsWorkload(resource) && field.Text(resource, "metadata", "annotations", keys.AnnotationRestartOnChange) == "true"
}

// Sources returns what the pods of the workloads read their environment and their volumes from, in order.
func Sources(workloads ...map[string]any) []Source {
	var all []Source
	add := func(secret, configMap string) {
		all = append(all, Source{Secret, secret}, Source{ConfigMap, configMap})
	}
	for _, workload := range workloads {
		pod := field.Map(workload, "spec", "template", "spec")
		for _, container := range slices.Concat(field.List(pod, "initContainers"), field.List(pod, "containers")) {
			for _, env := range field.List(container, "env") {
				add(field.Text(env, "valueFrom", "secretKeyRef", "name"), field.Text(env, "valueFrom", "configMapKeyRef", "name"))
			}
			for _, from := range field.List(container, "envFrom") {
				add(field.Text(from, "secretRef", "name"), field.Text(from, "configMapRef", "name"))
			}
		}
		for _, volume := range field.List(pod, "volumes") {
			add(field.Text(volume, "secret", "secretName"), field.Text(volume, "configMap", "name"))
			for _, part := range field.List(volume, "projected", "sources") {
				add(field.Text(part, "secret", "name"), field.Text(part, "configMap", "name"))
			}
		}
	}
	// Nothing can have such a name, and asking for it would fail.
	all = slices.DeleteFunc(all, func(s Source) bool { return s.Name == "" || len(validation.IsDNS1123Subdomain(s.Name)) > 0 })
	slices.SortFunc(all, func(a, b Source) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(all)
}

// Where a workload keeps its State.
var (
	ContentPath = field.Path{"metadata", "annotations", keys.AnnotationRestartContent}
	CountPath   = field.Path{"spec", "template", "metadata", "annotations", keys.AnnotationRestartCount}
)

// ContentFields are those of a Secret or a ConfigMap that reach a pod.
var ContentFields = []string{"data", "binaryData"}

// State is what a workload remembers. One write changes both parts, so no crash loses or repeats a restart.
type State struct {
	// Content has a digest of each source as the pods were started with it.
	Content string
	// Count is empty until the first restart.
	Count string
}

// StateOf reads the state of a workload, which may be nil.
func StateOf(workload map[string]any) State {
	return State{Content: field.Text(workload, ContentPath...), Count: field.Text(workload, CountPath...)}
}

// Forget removes the state from a manifest, which has it if it was copied from a live workload.
func Forget(manifest map[string]any) {
	field.Put(manifest, nil, ContentPath...)
	field.Put(manifest, nil, CountPath...)
}

// A Key makes digests that tell nothing of the content to whoever lacks it. More people may read a
// workload than its Secrets, and from a plain hash they could guess a weak password.
type Key [32]byte

// NewKey returns a random key.
func NewKey() *Key {
	var k Key
	_, _ = rand.Read(k[:]) // It never fails.
	return &k
}

func (k *Key) digest(parts ...any) string {
	mac := hmac.New(sha256.New, k[:])
	_ = json.NewEncoder(mac).Encode(parts) // They were JSON before, and a hash takes every write.
	return hex.EncodeToString(mac.Sum(nil)[:10])
}

func (k *Key) digestOf(s Observed) string {
	parts := []any{s.String()}
	for _, name := range ContentFields {
		if content := field.Map(s.Resource, name); len(content) > 0 {
			parts = append(parts, name, content)
		}
	}
	return k.digest(parts...)
}

// keyEntry, in State.Content, identifies the key. Digests under another key cannot be compared.
const keyEntry = "key"

// Observed is a source as it is now.
type Observed struct {
	Source
	// Resource is nil if the source is absent, or may not be read.
	Resource map[string]any
}

// Decision is what a workload's state should be.
type Decision struct {
	State
	// Changed are the sources for which it restarts the pods.
	Changed []Source
}

// Decide compares the sources with the content that the pods were started with. A source that is seen
// for the first time restarts nothing, and one that is absent counts as it was last seen. So does one
// that differs, if willBeRepaired says that its content is about to be put back.
//
// It returns the state that it was given unless there is something new to record.
func Decide(state State, key *Key, seen []Observed, willBeRepaired func(Observed) bool) Decision {
	var before map[string]string
	if json.Unmarshal([]byte(state.Content), &before) != nil || before[keyEntry] != key.digest() {
		before = nil
	}
	d, after := Decision{State: state}, map[string]string{keyEntry: key.digest()}
	for _, s := range seen {
		name := s.String()
		old, known := before[name]
		if known {
			after[name] = old
		}
		if s.Resource == nil {
			continue
		}
		switch now := key.digestOf(s); {
		case !known:
			after[name] = now
		case now != old && !willBeRepaired(s):
			after[name], d.Changed = now, append(d.Changed, s.Source)
		}
	}
	// A source that is no longer used is not worth a write of its own.
	maps.DeleteFunc(before, func(name, _ string) bool { return after[name] == "" })
	if !maps.Equal(before, after) {
		content, _ := json.Marshal(after) // A map of strings always marshals.
		d.Content = string(content)
	}
	if len(d.Changed) > 0 {
		count, _ := strconv.Atoi(state.Count) // What is no number counts as none.
		d.Count = strconv.Itoa(count + 1)
	}
	return d
}

package xr

import (
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/names"
)

// Inputs are all that the renders of a claim read, or as much of it as may differ between two changes.
type Inputs struct {
	Template Template
	// Configs are EnvironmentConfigs.
	Configs []*unstructured.Unstructured
	// Nested holds the revision for nested composites, by Composition.
	Nested map[string]string
}

// A Part is where a Difference lies.
type Part int

// The parts of a change.
const (
	PartSpec Part = iota
	PartMetadata
	PartRevision
	PartEnvironment
	PartConfig
	PartNestedRevision
)

// A Difference is one value that a change sets, alters or removes.
type Difference struct {
	Part Part
	// Name is that of the claim's field, of the EnvironmentConfig, or of the nested Composition.
	Name string
	// Digest identifies the place and its new value.
	Digest string
	// ReplacesText is whether one string takes the place of another, as with a version.
	ReplacesText bool
}

// String may be shown to the claim's team, so it says nothing of what is inside the Environment's
// values or an EnvironmentConfig.
func (d Difference) String() string {
	switch d.Part {
	case PartRevision:
		return "the revision"
	case PartEnvironment:
		return "the Environment"
	case PartConfig:
		return "EnvironmentConfig " + d.Name
	case PartNestedRevision:
		return "the revision of Composition " + d.Name
	default:
		return d.Name
	}
}

// OfClaim reports whether the Difference is in the claim itself.
func (d Difference) OfClaim() bool { return d.Part == PartSpec || d.Part == PartMetadata }

// OfRevision reports whether the Difference is a Composition's.
func (d Difference) OfRevision() bool { return d.Part == PartRevision || d.Part == PartNestedRevision }

// Differences compares value by value, so that an edit to one field leaves the Difference of another as it is.
func (k Kind) Differences(before, after Inputs) (all []Difference) {
	compare := func(part Part, name string, was, is any) {
		eachDifference([]string{strconv.Itoa(int(part)), name}, was, is, func(digest string, replacesText bool) {
			all = append(all, Difference{part, name, digest, replacesText})
		})
	}
	was, is := before.Template, after.Template
	for _, name := range keysOf(was.Spec, is.Spec) {
		switch {
		case name == "compositionRevisionRef":
			compare(PartRevision, "", was.Spec[name], is.Spec[name])
		case name == "fleet" && !k.AuthorsSpec(name):
			compare(PartEnvironment, "", was.Spec[name], is.Spec[name])
		default:
			compare(PartSpec, "spec."+name, was.Spec[name], is.Spec[name])
		}
	}
	compare(PartMetadata, "metadata.labels", anyMap(was.Labels), anyMap(is.Labels))
	compare(PartMetadata, "metadata.annotations", anyMap(was.Annotations), anyMap(is.Annotations))

	oldConfigs, newConfigs := contentByName(before.Configs), contentByName(after.Configs)
	for _, name := range keysOf(oldConfigs, newConfigs) {
		compare(PartConfig, name, oldConfigs[name], newConfigs[name])
	}
	for _, name := range keysOf(before.Nested, after.Nested) {
		compare(PartNestedRevision, name, before.Nested[name], after.Nested[name])
	}
	return all
}

func contentByName(configs []*unstructured.Unstructured) map[string]any {
	byName := make(map[string]any, len(configs))
	for _, config := range configs {
		byName[config.GetName()] = configContent(config)
	}
	return byName
}

func keysOf[V any](a, b map[string]V) []string {
	return sets.List(sets.KeySet(a).Union(sets.KeySet(b)))
}

func eachDifference(path []string, was, is any, found func(digest string, replacesText bool)) {
	if reflect.DeepEqual(was, is) {
		return
	}
	oldMembers, newMembers := membersOf(was), membersOf(is)
	if len(newMembers) == 0 && (is != nil || len(oldMembers) == 0) {
		value, _ := json.Marshal(is) // It holds nothing but what came from JSON.
		_, wasText := was.(string)
		_, isText := is.(string)
		found(names.Hash(append(path, string(value))...), wasText && isText)
		return
	}
	for _, key := range keysOf(oldMembers, newMembers) {
		eachDifference(append(slices.Clip(path), key), oldMembers[key], newMembers[key], found)
	}
}

// membersOf returns the fields of an object, or the entries of a list: by name where they have one,
// so that an entry keeps its place when another is put before it.
func membersOf(value any) map[string]any {
	list, isList := value.([]any)
	if !isList {
		return field.Map(value)
	}
	members := make(map[string]any, len(list))
	for i, entry := range list {
		key := field.Text(entry, "name")
		if _, taken := members[key]; key == "" || taken {
			key = "[" + strconv.Itoa(i) + "]"
		}
		members[key] = entry
	}
	return members
}

// Describe names the places of the Differences, each once.
func Describe(differences []Difference) []string {
	places := make([]string, len(differences))
	for i, d := range differences {
		places[i] = d.String()
	}
	return slices.Compact(places)
}

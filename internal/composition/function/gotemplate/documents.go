package gotemplate

import (
	"encoding/base64"
	"errors"
	"fmt"

	"dario.cat/mergo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/content/manifest"
)

const (
	nameAnnotation  = "gotemplating.fn.crossplane.io/composition-resource-name"
	readyAnnotation = "gotemplating.fn.crossplane.io/ready"
	// Documents of this apiVersion are instructions to the function, and not resources.
	metaVersion = "meta.gotemplating.fn.crossplane.io/v1alpha1"
)

var readiness = map[string]metav1.ConditionStatus{"True": metav1.ConditionTrue, "False": metav1.ConditionFalse, "Unspecified": ""}

// applyDocument applies one document of a template's output to the state.
func applyDocument(s *step.State, doc manifest.Document) error {
	if doc.GetAPIVersion() == metaVersion {
		return applyMetaDocument(s, doc)
	}
	field := value.At[any](doc.Object, "metadata", "annotations")
	annotations, ok := field.(map[string]any)
	if !ok && field != nil {
		return fmt.Errorf("metadata.annotations is %s, not an object", value.Describe(field))
	}
	for key, v := range annotations {
		if _, ok := v.(string); !ok {
			return fmt.Errorf("the annotation %s is %s, not a string: quote it", key, value.Describe(v))
		}
	}
	word, saysReady := annotations[readyAnnotation].(string)
	ready, known := readiness[word]
	if saysReady && !known {
		return fmt.Errorf("the annotation %s must be True, False or Unspecified", readyAnnotation)
	}
	if name, named := annotations[nameAnnotation].(string); named {
		if name == "" {
			return fmt.Errorf("the annotation %s is empty", nameAnnotation)
		}
		delete(annotations, nameAnnotation)
		delete(annotations, readyAnnotation)
		return s.SetDesired(name, &step.Desired{Object: doc.Object, Ready: ready})
	}
	if xr := s.ObservedComposite.Object; doc.GetAPIVersion() != xr["apiVersion"] || doc.GetKind() != xr["kind"] {
		return fmt.Errorf("needs the annotation %s", nameAnnotation)
	}
	if saysReady {
		s.Composite.Ready = ready
	}
	if _, ok := doc.Object["status"]; !ok {
		return nil
	}
	return merge(value.Child(s.Composite.Object, "status"), doc, "status")
}

func merge(into map[string]any, doc manifest.Document, field string) error {
	from, ok := doc.Object[field].(map[string]any)
	if !ok && doc.Object[field] != nil {
		return fmt.Errorf("%s is %s, not an object", field, value.Describe(doc.Object[field]))
	}
	return mergo.Merge(&into, from, mergo.WithOverride)
}

// applyMetaDocument carries out a document whose apiVersion is metaVersion.
func applyMetaDocument(s *step.State, doc manifest.Document) error {
	switch doc.GetKind() {
	case "ExtraResources":
		return nil // already looked up
	case "Context":
		return merge(s.Context, doc, "data")
	case "ClaimConditions":
		return addConditions(s, doc)
	case "CompositeConnectionDetails":
		// A template also runs before the values that it reads exist, so "<no value>" earns no warning.
		for key, field := range value.At[map[string]any](doc.Object, "data") {
			encoded, isText := field.(string)
			detail, err := base64.StdEncoding.DecodeString(encoded)
			if err == nil && (isText || field == nil) {
				s.SetConnectionDetail(key, detail)
			} else if encoded != "<no value>" {
				s.Warnf("CompositeConnectionDetails: data.%s is not base64, and was left out", key)
			}
		}
		return nil
	}
	return errors.New("is not one of CompositeConnectionDetails, ClaimConditions, Context and ExtraResources")
}

func addConditions(s *step.State, doc manifest.Document) error {
	var in struct {
		Conditions []struct {
			metav1.Condition
			Target string `json:"target"`
		} `json:"conditions"`
	}
	if err := doc.Decode(&in); err != nil {
		return errors.Unwrap(err) // the caller adds the position
	}
	for _, c := range in.Conditions {
		if step.IsReservedCondition(c.Type) {
			return fmt.Errorf("only the hub sets the condition %s", c.Type)
		}
		s.Conditions = append(s.Conditions, step.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message, Claim: c.Target == "CompositeAndClaim"})
	}
	return nil
}

func requirements(docs []manifest.Document) (step.Requirements, error) {
	wanted := step.Requirements{}
	for _, doc := range docs {
		if doc.GetAPIVersion() != metaVersion || doc.GetKind() != "ExtraResources" {
			continue
		}
		var in struct {
			Requirements map[string]struct {
				APIVersion  string            `json:"apiVersion"`
				Kind        string            `json:"kind"`
				Namespace   string            `json:"namespace"`
				MatchName   string            `json:"matchName"`
				MatchLabels map[string]string `json:"matchLabels"`
			} `json:"requirements"`
		}
		if err := doc.Decode(&in); err != nil {
			return nil, err
		}
		for name, r := range in.Requirements {
			if _, twice := wanted[name]; twice {
				return nil, doc.Errorf("requirements", "the extra resources %q are asked for twice", name)
			}
			wanted[name] = step.Selector{APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.MatchName, Labels: r.MatchLabels}
		}
	}
	return wanted, nil
}

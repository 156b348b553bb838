package lookup

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// Report returns what the claim's status says of the cluster-scoped resources that concern it, or nil.
func (c Claim) Report() *fleetv1alpha1.ClaimReport {
	field, _, _ := unstructured.NestedFieldNoCopy(c.Object, "status", fleetv1alpha1.ReportField)
	fields, ok := field.(map[string]any)
	report := &fleetv1alpha1.ClaimReport{}
	if !ok || c.Kind.AuthorsStatus(fleetv1alpha1.ReportField) || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, report) != nil {
		return nil
	}
	return report
}

// NoReportError is the error for a claim whose Report is needed, and nil.
func (c Claim) NoReportError() error {
	return fmt.Errorf("the hub has not reported on %s in status.%s, and you may not read what that would tell of", c, fleetv1alpha1.ReportField)
}

// ReportedEnvironment returns the Environment in the Report, without the cost of reading the rest.
func (c Claim) ReportedEnvironment() string {
	return Text(c.Unstructured, "status", fleetv1alpha1.ReportField, "environment")
}

// XRDDefinesStatus reports whether status.placement or status.rollout is the XRD's own, and not the hub's.
func (c Claim) XRDDefinesStatus(field string) bool {
	if c.xrdErr == nil {
		return c.Kind.AuthorsStatus(field)
	}
	authored, _, _ := unstructured.NestedStringSlice(c.Object, "status", fleetv1alpha1.ReportField, "authored")
	return slices.Contains(authored, field)
}

// HasXRD reports whether the claim's XRD could be read, and Kind is therefore whole.
func (c Claim) HasXRD() bool { return c.xrdErr == nil }

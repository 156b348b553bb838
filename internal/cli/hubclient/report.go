package hubclient

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// Report returns what the claim's status says of the cluster-scoped resources that concern it, or nil.
func (c Claim) Report() *fleetv1.ClaimReport {
	fields := field.Map(c.Object, "status", fleetv1.ReportField)
	report := &fleetv1.ClaimReport{}
	if fields == nil || c.Kind.AuthorsStatus(fleetv1.ReportField) || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, report) != nil {
		return nil
	}
	return report
}

// NoReportError is the error for a claim whose Report is needed but missing.
func (c Claim) NoReportError() error {
	return fmt.Errorf("the hub has not reported on %s in status.%s, and you may not read what that would tell of", c, fleetv1.ReportField)
}

// ReportedEnvironment returns the Environment in the Report, without the cost of reading the rest.
func (c Claim) ReportedEnvironment() string {
	return field.Text(c.Object, "status", fleetv1.ReportField, "environment")
}

// XRDDefinesStatus reports whether the XRD's author has defined status.placement or status.rollout.
// The hub then does not write that field.
func (c Claim) XRDDefinesStatus(name string) bool {
	if c.xrdErr == nil {
		return c.Kind.AuthorsStatus(name)
	}
	authored, _, _ := unstructured.NestedStringSlice(c.Object, "status", fleetv1.ReportField, "authored")
	return slices.Contains(authored, name)
}

// HasXRD reports whether the claim's XRD could be read, and Kind is therefore complete.
func (c Claim) HasXRD() bool { return c.xrdErr == nil }

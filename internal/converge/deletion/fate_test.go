package deletion

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestTheFirstRuleThatFitsDecides(t *testing.T) {
	for name, c := range map[string]struct {
		facts Facts
		want  Fate
	}{
		"wanted, though deleted by name":    {Facts{Cause: ByName, Wanted: true}, HandedOver},
		"wanted, though orphaned":           {Facts{Cause: Orphaned, Wanted: true}, HandedOver},
		"wanted during a trial":             {Facts{Cause: LeftRender, Wanted: true, Replacing: true}, HandedOver},
		"data during a trial":               {Facts{Cause: LeftRender, HoldsData: true, Replacing: true}, Deferred},
		"orphaned by policy":                {Facts{Cause: ByName, OrphanPolicy: true}, Left},
		"orphaned by the deletion":          {Facts{Cause: Orphaned, HoldsData: true}, Left},
		"its holder's CRD goes":             {Facts{Cause: CRDDeleted, DeleteData: true}, Left},
		"adopted":                           {Facts{Cause: ByName, Origin: Adopted}, Left},
		"adopted data":                      {Facts{Cause: LeftRender, Origin: Adopted, HoldsData: true, DeleteData: true}, Left},
		"adopted and owned":                 {Facts{Cause: ByName, Origin: Adopted, Owned: true}, Deleted},
		"another hub's, though owned":       {Facts{Cause: ByName, Origin: OtherHub, Owned: true}, Left},
		"data that left a render":           {Facts{Cause: LeftRender, HoldsData: true}, Retained},
		"data that left a folder":           {Facts{Cause: LeftFolder, HoldsData: true}, Retained},
		"data of an earlier target":         {Facts{Cause: TargetChanged, HoldsData: true}, Retained},
		"data of a deleted namespace":       {Facts{Cause: NamespaceDeleted, HoldsData: true}, Retained},
		"data of a copy that moved":         {Facts{Cause: Moved, HoldsData: true}, Retained},
		"data that would be recreated":      {Facts{Cause: Recreated, HoldsData: true}, Retained},
		"data with an unknown cause":        {Facts{Cause: "Later", HoldsData: true}, Retained},
		"data where the policy is Delete":   {Facts{Cause: LeftRender, HoldsData: true, DeleteData: true}, Deleted},
		"data deleted by name":              {Facts{Cause: ByName, HoldsData: true}, Deleted},
		"data whose deletion was confirmed": {Facts{Cause: Confirmed, HoldsData: true}, Deleted},
		"anything else":                     {Facts{Cause: LeftRender}, Deleted},
	} {
		if got := Decide(c.facts); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestWhatHoldsData(t *testing.T) {
	const (
		claim  = "apiVersion: v1, kind: PersistentVolumeClaim"
		bucket = "apiVersion: s3.example.org/v1, kind: Bucket, spec: {forProvider: {}"
	)
	for _, c := range []struct{ resource, override, want string }{
		{claim, "", "yes"},
		{claim, "false", "no"},
		{claim, "flase", "yes"},
		{claim + ", metadata: {annotations: {fleet.axle.dev/holds-data: 'true'}}", "false", "yes"},
		{"apiVersion: v1, kind: PersistentVolume", "", "yes"},
		{"apiVersion: v1, kind: Secret", "", "no"},
		{"apiVersion: v1, kind: Secret", "true", "yes"},
		{"apiVersion: apps/v1, kind: StatefulSet, spec: {volumeClaimTemplates: [{}]}", "", "no"},
		{"apiVersion: apps/v1, kind: StatefulSet, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}", "", "yes"},
		{"apiVersion: networking.k8s.io/v1, kind: Ingress", "", "no"},
		{"apiVersion: v1, kind: Namespace", "", "unknown"},
		{"apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", "", "unknown"},
		{"apiVersion: db.example.org/v1, kind: Cluster", "", "unknown"},
		{bucket + "}", "", "yes"},
		{bucket + ", managementPolicies: ['*']}", "", "yes"},
		{bucket + ", managementPolicies: [Observe]}", "", "no"},
		{bucket + ", deletionPolicy: Orphan}", "", "no"},
		{"apiVersion: iam.example.org/v1, kind: RolePolicyAttachment, spec: {forProvider: {}}", "", "no"},
		{"apiVersion: ec2.example.org/v1, kind: SecurityGroupRule, spec: {forProvider: {}}", "", "no"},
		{"apiVersion: iam.example.org/v1, kind: ProjectIAMBinding, spec: {forProvider: {}}", "", "no"},
	} {
		got := "no"
		if data := DataIn(parse(t, c.resource), c.override); data.What != "" {
			got = "yes"
		} else if data.Unknown {
			got = "unknown"
		}
		if got != c.want {
			t.Errorf("%s with the override %q: got %s, want %s", c.resource, c.override, got, c.want)
		}
	}
}

func TestWhatIsNoneOfANamespacesContents(t *testing.T) {
	const owned = ", metadata: {ownerReferences: [{name: x}]}"
	for resource, want := range map[string]bool{
		"apiVersion: v1, kind: ServiceAccount, metadata: {name: default}":     true,
		"apiVersion: v1, kind: ServiceAccount, metadata: {name: shop}":        false,
		"apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}": true,
		"apiVersion: v1, kind: ConfigMap, metadata: {name: settings}":         false,
		"apiVersion: events.k8s.io/v1, kind: Event":                           true,
		"apiVersion: v1, kind: Pod" + owned:                                   true,
		"apiVersion: v1, kind: PersistentVolumeClaim" + owned:                 false,
	} {
		if got := Incidental(parse(t, resource)); got != want {
			t.Errorf("%s: got %t", resource, got)
		}
	}
}

package sealedsecret

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	into := new(T)
	if err := yaml.Unmarshal([]byte(text), into); err != nil {
		t.Fatal(err)
	}
	return into
}

func sealedWith(t *testing.T, template string) *bitnami.SealedSecret {
	return decode[bitnami.SealedSecret](t, "{metadata: {namespace: shop, name: db, uid: now}, spec: {encryptedData: {password: x}, template: {"+template+"}}}")
}

func password(value string) content {
	return content{values: map[string][]byte{"password": []byte(value)}}
}

func TestWhichSecretIsTakenOver(t *testing.T) {
	owner := func(kind string) string {
		return "ownerReferences: [{apiVersion: bitnami.com/v1alpha1, kind: " + kind + ", name: db, uid: former, controller: true}]"
	}
	origin := func(from string) string { return `annotations: {state.axle.dev/unsealed: '{"from":"` + from + `"}'}` }
	const consent = `annotations: {sealedsecrets.bitnami.com/%s: "true"}`
	// want lists the keys of the data and the UIDs of the owners.
	for name, c := range map[string]struct{ metadata, template, want string }{
		"another's":                        {want: "refused"},
		"with consent only in a template":  {template: "metadata: {" + fmt.Sprintf(consent, "managed") + "}", want: "refused"},
		"another controller's":             {metadata: owner("Other") + ", " + origin("shop/db"), want: "refused"},
		"a copy from another namespace":    {metadata: origin("other/db"), want: "refused"},
		"a managed one":                    {metadata: fmt.Sprintf(consent, "managed"), want: "[password] [now]"},
		"one to patch":                     {metadata: fmt.Sprintf(consent, "patch"), want: "[password theirs] []"},
		"a restored one with a stale UID":  {metadata: owner("SealedSecret"), want: "[password] [now]"},
		"a restored one without its owner": {metadata: origin("shop/db"), want: "[password] [now]"},
		"one that is to have no owner": {
			metadata: owner("SealedSecret"), template: "metadata: {" + fmt.Sprintf(consent, "skip-set-owner-references") + "}", want: "[password] []",
		},
	} {
		existing := decode[corev1.Secret](t, "{metadata: {"+c.metadata+"}, data: {theirs: AA==}}")
		got := "refused"
		if next, err := nextSecret(sealedWith(t, c.template), password("a"), existing); !errors.Is(err, errNotOwned) {
			var owners []any
			for _, o := range next.OwnerReferences {
				owners = append(owners, o.UID)
			}
			got = fmt.Sprint(slices.Sorted(maps.Keys(next.Data)), owners)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestALabelLeavesWithItsTemplateAndOthersStay(t *testing.T) {
	first, _ := nextSecret(sealedWith(t, "metadata: {labels: {team: shop, state.axle.dev/source: forged}}"), password("a"), nil)
	if got := fmt.Sprint(first.Labels); got != "map[team:shop]" {
		t.Errorf("the labels are %s", got)
	}
	metav1.SetMetaDataLabel(&first.ObjectMeta, "theirs", "kept")
	if next, _ := nextSecret(sealedWith(t, ""), password("a"), first); fmt.Sprint(next.Labels) != "map[theirs:kept]" {
		t.Errorf("the labels are %v", next.Labels)
	}
}

func TestAVolatileValueStaysUntilItsSourceChanges(t *testing.T) {
	first, _ := nextSecret(sealedWith(t, "data: {password: one}"), password("old"), nil)
	again := password("new")
	again.volatile = []string{"password"}
	for template, want := range map[string]string{"data: {password: one}": "old", "data: {password: two}": "new"} {
		if next, _ := nextSecret(sealedWith(t, template), again, first); string(next.Data["password"]) != want {
			t.Errorf("with %s the value is %s, want %s", template, next.Data["password"], want)
		}
	}
}

func TestTemplatesSeeTheValuesAndCannotReplaceThem(t *testing.T) {
	got, err := withTemplates(t.Context(), password("sesame").values, map[string]string{
		"user": "shop", "password": "ignored", "url": "db://{{ .user | upper }}:{{ .password }}@db", "salt": "{{ randAlphaNum 16 }}",
	})
	if said := fmt.Sprintf("%s %s %v %v", got.values["url"], got.values["password"], got.volatile, err); said != "db://SHOP:sesame@db sesame [salt] <nil>" {
		t.Errorf("got %s", said)
	}
}

func TestATemplateThatFailsIsNamedAndShowsNoValue(t *testing.T) {
	for _, template := range []string{
		`{{ fail .password }}`,
		`{{ .password`,
		`{{ env "PATH" }}`,
		`{{ repeat 100000000000 "x" }}`,
		`{{ repeat 2000000 "x" }}`,
		`{{ range 100000000000 }}{{ end }}`,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err := withTemplates(ctx, password("sesame").values, map[string]string{"url": template})
		cancel()
		synced := statusFor(sealedWith(t, ""), err, metav1.Time{}).Conditions[0]
		if synced.Status != metav1.ConditionFalse || synced.Reason != "TemplateFailed" || !strings.Contains(synced.Message, `"url"`) || strings.Contains(synced.Message, "sesame") {
			t.Errorf("%s gives %+v", template, synced)
		}
	}
}

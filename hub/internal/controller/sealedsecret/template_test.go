package sealedsecret

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

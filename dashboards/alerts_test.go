package dashboards_test

import (
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func read(t *testing.T, file string, into any) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err == nil && into != nil {
		err = yaml.Unmarshal(text, into)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEachAlertHasARunbookAndIsSeenFiringAndQuiet(t *testing.T) {
	var rules struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	var cases struct {
		Tests []struct {
			Checks []struct {
				Alertname string
				Expected  []any `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	read(t, "alerts.yaml", &rules)
	read(t, "alerts_test.yaml", &cases)
	runbooks := read(t, "../docs/runbooks.md", nil)

	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range cases.Tests {
		for _, check := range test.Checks {
			if len(check.Expected) > 0 {
				firing[check.Alertname] = true
			} else {
				quiet[check.Alertname] = true
			}
		}
	}
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			if !firing[rule.Alert] || !quiet[rule.Alert] {
				t.Errorf("%s needs a case in which it fires, and one in which it does not", rule.Alert)
			}
			if !strings.HasSuffix(rule.Annotations["runbook_url"], "/docs/runbooks.md#"+strings.ToLower(rule.Alert)) || !strings.Contains(runbooks, "\n## "+rule.Alert+"\n") {
				t.Errorf("%s does not lead to a runbook of its own", rule.Alert)
			}
		}
	}
}

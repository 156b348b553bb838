package source_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestASourceThatFailsShowsNoSecretValue(t *testing.T) {
	t.Parallel()
	const value = "Planted7xyz"
	secret := func(rest string) string { return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n" + rest }
	sound := secret("stringData: {a: " + value + "}\n---\n")
	forms := []string{value, strings.ToUpper(value), base64.StdEncoding.EncodeToString([]byte(value))}

	cases := map[string]files{
		"f.yaml:5: the value of a is a YAML alias": {"f.yaml": secret("stringData:\n  a: *" + value)},
		"f.yaml:5: the value of a has a YAML tag":  {"f.yaml": secret("stringData:\n  a: !" + value)},
		"f.yaml:4: the value of a ends at a comma": {"f.yaml": secret("stringData: {a: b," + value + "}")},
		"data[(redacted)]: Invalid value":          {"f.yaml": secret("stringData:\n  " + value + " b: c")},
		"(redacted) field not declared in schema":  {"f.yaml": secret("stringData:\n" + value + ": c")},
		"data[.dockerconfigjson]: Invalid value":   {"f.yaml": secret("type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: " + value + "}")},
		".data: expected map (redacted)":           {"f.yaml": sound + "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: " + value + "}"},
		"metadata.labels: Invalid value: (redacted) a valid label must": {
			"Chart.yaml": "{apiVersion: v2, name: x, version: 1.0.0}", "values.yaml": "a: " + value, "templates/s.yaml": secret("stringData: {a: {{ .Values.a }} }"),
			"templates/c.yaml": "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {a: '{{ upper .Values.a }}!'} } }",
		},
	}
	tm, all, folders := newTeam(t), files{}, map[string]string{}
	for want, broken := range cases {
		folders[want] = fmt.Sprint("dev", len(folders))
		for name, text := range broken {
			all[folders[want]+"/"+name] = strings.ReplaceAll(text, "name: s}", "name: "+folders[want]+"}")
		}
	}
	// The API server takes this one with a warning that quotes the block's type, and the client would log that.
	all["warned/f.yaml"] = secret(fmt.Sprintf("type: kubernetes.io/tls\nstringData: {tls.key: a, tls.crt: \"-----BEGIN %s-----\\n-----END %[1]s-----\"}", value))
	tm.Commit(all)

	tm.synced("warned")
	sources := map[string]testenv.Ref{}
	for want, folder := range folders {
		sources[want] = tm.source(folder)
	}
	said := map[string]string{}
	for want, src := range sources {
		said["the status of "+src.Name] = env.Hub.WaitCondition(t, src, "Synced", "False", want).String()
	}
	said["the Events"], said["the log"] = fmt.Sprint(env.Hub.List(t, testenv.KindOf("v1", "Event"), "")), env.Axle.Log()
	for place, text := range said {
		for _, form := range forms {
			if strings.Contains(text, form) {
				t.Errorf("%s is in %s", form, place)
			}
		}
	}
}

package folder

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/generated"
)

// A release builds charts in a row, as a Source does.
type release struct {
	t       *testing.T
	setting Setting
	last    *Built
}

// build takes the lines of a Secret's stringData, and returns that.
func (r *release) build(lines ...string) map[string]string {
	r.t.Helper()
	return r.buildRepo(templated("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  " + strings.Join(lines, "\n  ")))
}

func (r *release) buildRepo(files repo) map[string]string {
	r.t.Helper()
	var err error
	r.setting.Keep = true
	if r.last, err = testBuild(r.t.Context(), files.fs(), "dev", Options{}, r.setting); err != nil {
		r.t.Fatal(err)
	}
	r.setting = Setting{Generated: r.last.Generated}
	docs, err := r.last.Documents()
	if err != nil {
		r.t.Fatal(err)
	}
	data := map[string]string{}
	for _, d := range docs {
		own, _, _ := unstructured.NestedStringMap(d.Object, "stringData")
		maps.Copy(data, own)
	}
	return data
}

// forget leaves only the resources, as a hub did that kept no record.
func (r *release) forget() {
	r.setting = Setting{}
	for _, res := range r.last.Resources {
		r.setting.Applied = append(r.setting.Applied, res.JSON)
	}
}

func changed(before, after map[string]string) string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if before[key] != after[key] {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, " ")
}

const ecdsaKey = `(genPrivateKey "ecdsa")`

func TestEveryGeneratedValueIsMadeOnceAndForOneHolder(t *testing.T) {
	t.Parallel()
	lines := []string{`{{- $ca := genCAWithKey "ca" 9 ` + ecdsaKey + ` }}`}
	for i, call := range []string{
		"randAlphaNum 20", "randAlphaNum 20", "randAlpha 20", "randAscii 20", "randNumeric 20", "randBytes 20", "randInt 0 999999999999", "uuidv4",
		`shuffle "abcdefghijklmnopqrst"`, `bcrypt "a"`, `htpasswd "a" "b"`, `encryptAES "a" "b"`, "now", `date "05.000000000" nil`, "$ca.Cert",
		`(genSignedCertWithKey "a" nil nil 9 $ca ` + ecdsaKey + `).Cert`, `(genSelfSignedCertWithKey "a" nil nil 9 ` + ecdsaKey + `).Key`,
	} {
		lines = append(lines, fmt.Sprintf("k%d: {{ %s | toString | quote }}", i, call))
	}
	r := &release{t: t}
	first, record := r.build(lines...), r.last.Generated
	if keys := changed(first, r.build(lines...)); keys != "" || string(r.last.Generated) != string(record) {
		t.Errorf("a second build changed the record, or %q", keys)
	}
	if keys := changed(first, r.build(append(lines, "other: x")...)); keys != "" {
		t.Errorf("an unrelated edit changed %q", keys)
	}
	if keys := changed(first, (&release{t: t}).build(lines...)); len(strings.Fields(keys)) != len(first) || first["k0"] == first["k1"] {
		t.Errorf("for another holder only %q differ", keys)
	}
}

func TestAGeneratedValueStaysWithItsField(t *testing.T) {
	t.Parallel()
	for name, form := range map[string]string{
		"plain": "randAlphaNum 16", "base64": "randAlphaNum 16 | b64enc", "hashed": "randAlphaNum 16 | sha256sum", "short": "randAlphaNum 6",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			users := func(names string) string {
				return `{{- range splitList " " "` + names + `" }}` + "\n  {{ . }}: {{ " + form + " | quote }}{{ end }}"
			}
			r := &release{t: t}
			first := r.build(users("bob eve"))
			next := r.build(users("ann eve"))
			if next["eve"] != first["eve"] || next["ann"] == first["bob"] || next["ann"] == next["eve"] {
				t.Errorf("%v became %v", first, next)
			}
			if reverted := r.build(users("eve ann bob")); changed(first, reverted)+changed(next, reverted) != "" {
				t.Errorf("%v and %v became %v", first, next, reverted)
			}
		})
	}
}

func TestEditsAroundAGeneratedValue(t *testing.T) {
	t.Parallel()
	r := &release{t: t}
	first := r.build(`{{- $p := randAlphaNum 16 }}`, `password: {{ $p | quote }}`, `file: "bob={{ randAlphaNum 16 }}\n"`, `pin: "{{ randNumeric 9 }}"`)
	next := r.buildRepo(repo{
		"dev/Chart.yaml":       chartYAML,
		"dev/templates/z.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: "n{{ randAlphaNum 16 | lower }}"}, stringData: {new: "{{ randAlphaNum 16 }}"} }`,
		"dev/templates/moved.yaml": `{{ $p := randAlphaNum 16 }}{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: "{{ randNumeric 12 }}",
			file: "ann={{ randAlphaNum 16 }}\nbob={{ randAlphaNum 16 }}\n", url: "db://{{ $p }}", password: "{{ $p }}"} }`,
	})
	if changed(first, next) != "file pin" || next["url"] != "db://"+first["password"] || !strings.HasSuffix(next["file"], first["file"]) || len(next["pin"]) != 12 {
		t.Errorf("%v became %v", first, next)
	}
}

func TestValuesThatNothingRecordedAreTakenOver(t *testing.T) {
	t.Parallel()
	chart := func(host, user string) []string {
		return []string{
			`{{- $p := randAlphaNum 16 }}{{ $ca := genCA "ca" 9 }}{{ $c := genSignedCertWithKey "` + host + `" nil nil 9 $ca ` + ecdsaKey + ` }}`,
			`url: {{ printf "db://%s:%s@db" uuidv4 $p | b64enc }}`, `auth: {{ htpasswd "` + user + `" $p | quote }}`,
			`ca: {{ $ca.Cert | quote }}`, `cert: {{ $c.Cert | b64enc | b64dec | quote }}`, `key: {{ $c.Key | quote }}`,
		}
	}
	r := &release{t: t}
	first := r.build(chart("a", "ann")...)
	r.forget()
	if keys := changed(first, r.build(chart("a", "bob")...)); keys != "auth" {
		t.Errorf("%q changed, want only the hash whose user did", keys)
	}
	if keys := changed(first, r.build(append(chart("a", "bob"), "other: x")...)); keys != "auth" {
		t.Errorf("then %q changed", keys)
	}
	// Nobody has the CA's key, so a new certificate takes a new CA.
	next := r.build(chart("b", "bob")...)
	if _, err := tls.X509KeyPair([]byte(next["cert"]), []byte(next["key"])); err != nil || changed(first, next) != "auth ca cert" {
		t.Errorf("for another host %q changed: %v", changed(first, next), err)
	}
}

func TestARecordThatIsDamagedOrTooLargeFailsTheBuild(t *testing.T) {
	t.Parallel()
	chart := templated(`{apiVersion: v1, kind: A, metadata: {name: a}, spec: [{{ range 12 }}"{{ randBytes 60000 }}", {{ end }}]}`).fs()
	if _, err := testBuild(t.Context(), chart, "dev", Options{}, Setting{Keep: true, Generated: []byte("hunter2")}); !errors.Is(err, generated.ErrDamaged) {
		t.Errorf("got %v, want %v", err, generated.ErrDamaged)
	}
	if _, err := testBuild(t.Context(), chart, "dev", Options{}, Setting{Keep: true}); !strings.Contains(fmt.Sprint(err), "limit of 900 KiB") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestOnlyAChartThatMentionsCapabilitiesAsksForThem(t *testing.T) {
	t.Parallel()
	asked := 0
	cluster := Setting{Capabilities: func() (capabilities.Capabilities, error) {
		asked++
		return capabilities.Capabilities{KubeVersion: "v1.31.4-gke.1", Served: []capabilities.API{{GroupVersion: "a.io/v1", Kind: "A"}}}, nil
	}}
	(&release{t: t, setting: cluster}).build("a: b")
	got := (&release{t: t, setting: cluster}).build(`version: {{ .Capabilities.KubeVersion.Version }}`, `all: {{ join " " .Capabilities.APIVersions }}`)
	if diff := cmp.Diff(map[string]string{"version": "v1.31.4-gke.1", "all": "a.io/v1 a.io/v1/A"}, got); diff != "" || asked != 1 {
		t.Errorf("asked %d times\n%s", asked, diff)
	}
}

package render

import (
	"fmt"
	"testing"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// benchmarkSpecs renders five Objects, each with seven values from the composite and one back to it.
func benchmarkSpecs() map[string]string {
	const manifest = "spec.forProvider.manifest."
	var resources string
	for i := range 5 {
		resources += fmt.Sprintf(`{name: r%[1]d, base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {forProvider: {manifest: {
apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: app, ports: [{containerPort: 8080}]}]}}}}}}}, patches: [
{fromFieldPath: metadata.name, toFieldPath: %[2]smetadata.name, transforms: [{type: string, string: {type: Format, fmt: "%%s-%[1]d"}}]},
{fromFieldPath: metadata.name, toFieldPath: %[2]smetadata.namespace},
{fromFieldPath: metadata.name, toFieldPath: %[2]sspec.selector.matchLabels.app},
{fromFieldPath: metadata.name, toFieldPath: %[2]sspec.template.metadata.labels.app},
{fromFieldPath: spec.replicas, toFieldPath: %[2]sspec.replicas},
{fromFieldPath: spec.image, toFieldPath: "%[2]sspec.template.spec.containers[0].image"},
{fromFieldPath: spec.size, toFieldPath: "%[2]sspec.template.spec.containers[0].resources.limits.cpu", transforms: [{type: map, map: {small: 100m}}]},
{type: ToCompositeFieldPath, fromFieldPath: status.phase, toFieldPath: status.r%[1]d}]},`, i, manifest)
	}
	const template = `{{- $xr := .observed.composite.resource }}
{{- range $i := until 5 }}
---
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata:
  annotations:
    {{ setResourceNameAnnotation (printf "r%d" $i) }}
spec:
  forProvider:
    manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: {{ $xr.metadata.name }}-{{ $i }}, namespace: {{ $xr.metadata.name }} }
      spec:
        replicas: {{ $xr.spec.replicas }}
        selector: {matchLabels: {app: {{ $xr.metadata.name }} }}
        template:
          metadata: {labels: {app: {{ $xr.metadata.name }} }}
          spec:
            containers:
            - name: app
              image: {{ $xr.spec.image | quote }}
              ports: [{containerPort: 8080}]
              resources: {limits: {cpu: {{ get (dict "small" "100m") $xr.spec.size }} }}
{{- end }}
---
apiVersion: example.org/v1
kind: XApp
status:
{{- range $name, $observed := .observed.resources }}
  {{ $name }}: {{ $observed.resource.status.phase }}
{{- end }}
`
	const autoReady = `{step: ready, functionRef: {name: function-auto-ready}}`
	return map[string]string{
		"Resources":         legacy(resources),
		"PatchAndTransform": pipeline(patchStep(resources), autoReady),
		"GoTemplating":      pipeline(templateStep("render", template), autoReady),
	}
}

func BenchmarkFiveResources(b *testing.B) {
	in := Input{Composite: composite(b, "size: small, replicas: 2, image: shop")}
	for i := range 5 {
		o := existing(b, fmt.Sprint("r", i), `status: {phase: Up, conditions: [{type: Ready, status: "True"}]}`)
		o.Resource.SetGroupVersionKind(objectv1.ObjectKind)
		in.Observed = append(in.Observed, o)
	}
	specs := benchmarkSpecs()
	for _, name := range []string{"Resources", "PatchAndTransform", "GoTemplating"} {
		b.Run(name, func(b *testing.B) {
			p := mustCompile(b, specs[name])
			b.ReportAllocs()
			for b.Loop() {
				result, err := p.Render(b.Context(), in)
				if err != nil {
					b.Fatal(err)
				}
				if plan, err := p.Finish(in, result); err != nil || len(plan.Resources) != 5 || len(plan.Status) != 5 || !plan.Ready {
					b.Fatal(plan, err)
				}
			}
		})
	}
}

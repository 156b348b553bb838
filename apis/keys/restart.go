package keys

// AnnotationRestartOnChange, when "true" in the manifest of a Deployment, a StatefulSet or a DaemonSet,
// restarts its pods when the content of a Secret or a ConfigMap that they use changes.
const AnnotationRestartOnChange = "fleet.axle.dev/restart-on-change"

// Annotations that Axle writes on such a workload.
const (
	// AnnotationRestartContent, on the workload, identifies the content that its pods were started with.
	AnnotationRestartContent = "restart.axle.dev/content"
	// AnnotationRestartCount, on its pod template, counts the restarts. Raising it is what starts one.
	AnnotationRestartCount = "restart.axle.dev/count"
)

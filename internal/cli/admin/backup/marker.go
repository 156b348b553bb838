package backup

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The marker is a ConfigMap in the hub's namespace that lasts as long as a restore is unfinished. It
// distinguishes a cluster that this backup has partly filled from one that has state of its own.
const (
	markerName = "axle-restore"
	markerKey  = "backup"
)

func (b *Backup) identity() string { return b.Created.Format(time.RFC3339Nano) }

// unfinishedRestore returns the identity of the backup that is being restored, or "".
func unfinishedRestore(ctx context.Context, hub client.Reader, namespace string) (string, error) {
	var marker corev1.ConfigMap
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: markerName}, &marker); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("look for an unfinished restore: %w", err)
	}
	return marker.Data[markerKey], nil
}

func (b *Backup) createMarker(ctx context.Context, hub client.Writer) error {
	marker := corev1ac.ConfigMap(markerName, b.Namespace).WithData(map[string]string{markerKey: b.identity()})
	if err := hub.Apply(ctx, marker, client.FieldOwner(fieldManager), client.ForceOwnership); err != nil {
		return fmt.Errorf("record that the restore has begun: %w", err)
	}
	return nil
}

func (b *Backup) deleteMarker(ctx context.Context, hub client.Writer) error {
	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: markerName}}
	if err := hub.Delete(ctx, marker); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("record that the restore has finished: %w", err)
	}
	return nil
}

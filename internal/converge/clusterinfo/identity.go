package clusterinfo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const namespacesPath = "/api/v1/namespaces"

// errNoSystemNamespace is the answer of an API server that has only just started on empty storage.
var errNoSystemNamespace = errors.New("the cluster has no namespace kube-system")

// identify returns the UID of kube-system, or "" if the credentials may neither get nor list it.
// Each request has a connection to itself: one that is open already may lead to an earlier cluster.
func identify(ctx context.Context, client rest.Interface) (string, error) {
	get := func(path ...string) *rest.Request {
		return client.Get().AbsPath(path...).SetHeader("Connection", "close").MaxRetries(0)
	}
	id, err := readUID(ctx, get(namespacesPath, metav1.NamespaceSystem))
	if !apierrors.IsForbidden(err) {
		return id, err
	}
	// An API server forbids everything until it has loaded its roles. Once it serves /api, it has.
	if err := get("/api").Do(ctx).Error(); err != nil {
		return "", err
	}
	id, err = readUID(ctx, get(namespacesPath, metav1.NamespaceSystem))
	if apierrors.IsForbidden(err) {
		id, err = readUID(ctx, get(namespacesPath).Param("fieldSelector", "metadata.name="+metav1.NamespaceSystem))
	}
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	return id, err
}

// readUID takes the UID from an answer that is a Namespace, or a list of one.
func readUID(ctx context.Context, request *rest.Request) (string, error) {
	result := request.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return "", errNoSystemNamespace
	} else if err != nil {
		return "", err
	}
	body, _ := result.Raw() // Its error has been returned.
	var answer struct {
		metav1.PartialObjectMetadata
		Items []metav1.PartialObjectMetadata `json:"items"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return "", fmt.Errorf("read the namespace kube-system: %w", err)
	}
	for _, namespace := range append(answer.Items, answer.PartialObjectMetadata) {
		if namespace.Name == metav1.NamespaceSystem {
			return string(namespace.UID), nil
		}
	}
	return "", errNoSystemNamespace
}

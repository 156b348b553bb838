package wire

import (
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// What an agent says of its cluster goes into a status, so it is bounded.
const maxCapacities = 32

// plainQuantity has no exponent, which could make arithmetic on a short string take for ever.
var plainQuantity = regexp.MustCompile(`^[0-9]{1,20}[a-zA-Z]{0,2}$`)

var plainUID = regexp.MustCompile(`^[0-9a-zA-Z-]{0,64}$`)

// ToClusterID returns the cluster that an agent states, or "" if it states none.
func ToClusterID(hello *agentv1.Hello) (string, error) {
	if !plainUID.MatchString(hello.GetClusterId()) {
		return "", fmt.Errorf("the cluster's identity %.64q is not a UID", hello.GetClusterId())
	}
	return hello.GetClusterId(), nil
}

// FromCluster returns info as a message.
func FromCluster(info clusterinfo.Info) *agentv1.Cluster {
	m := &agentv1.Cluster{Version: validUTF8(info.Version), Unreachable: validUTF8(info.Unreachable), Capacity: map[string]string{}}
	for name, quantity := range info.Capacity {
		m.Capacity[string(name)] = quantity.String()
	}
	return m
}

// ToCluster undoes FromCluster, and shortens overlong text.
func ToCluster(m *agentv1.Cluster) (clusterinfo.Info, error) {
	info := clusterinfo.Info{Version: fmt.Sprintf("%.64s", m.GetVersion()), Unreachable: fmt.Sprintf("%.1024s", m.GetUnreachable())}
	if len(m.GetCapacity()) > maxCapacities {
		return info, fmt.Errorf("the cluster's capacity has more than %d entries", maxCapacities)
	}
	for name, value := range m.GetCapacity() {
		if len(name) > 253 || !plainQuantity.MatchString(value) {
			return info, fmt.Errorf("the cluster's capacity %.64q: %.64q is not a name with a plain quantity", name, value)
		}
		quantity, err := resource.ParseQuantity(value)
		if err != nil {
			return info, fmt.Errorf("the cluster's capacity %q: %w", name, err)
		}
		if info.Capacity == nil {
			info.Capacity = corev1.ResourceList{}
		}
		info.Capacity[corev1.ResourceName(name)] = quantity
	}
	return info, nil
}

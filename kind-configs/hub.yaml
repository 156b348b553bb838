kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: axle-hub
networking:
  podSubnet: 10.240.0.0/16
  serviceSubnet: 10.100.0.0/16
nodes:
  - role: control-plane

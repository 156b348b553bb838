kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: axle-stage
networking:
  podSubnet: 10.242.0.0/16
  serviceSubnet: 10.102.0.0/16
nodes:
  - role: control-plane

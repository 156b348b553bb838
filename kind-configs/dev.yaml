kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: axle-dev
networking:
  podSubnet: 10.241.0.0/16
  serviceSubnet: 10.101.0.0/16
nodes:
  - role: control-plane

kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: axle-prod
networking:
  podSubnet: 10.243.0.0/16
  serviceSubnet: 10.103.0.0/16
nodes:
  - role: control-plane

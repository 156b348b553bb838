apiVersion: v2
name: axle-hub
description: A hub that turns claims into resources on many clusters
type: application
# A release replaces both versions with its own.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/axle-hub/axle

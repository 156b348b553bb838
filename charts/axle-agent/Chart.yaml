apiVersion: v2
name: axle-agent
description: Connects a cluster to an Axle hub, reports drift and health, and in pull mode applies
type: application
# A release replaces both versions with its own.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/axle-hub/axle

apiVersion: v2
name: metaprompt
description: A durable control plane for CLI coding agents
type: application
version: 0.1.1
appVersion: 0.1.1
kubeVersion: ">=1.29.0-0"

apiVersion: v2
name: depbroker
description: An Open Service Broker that gives apps the addresses of the apps they depend on
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.21.0-0"
keywords: [open-service-broker, service-catalog, service-discovery]

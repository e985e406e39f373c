---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
spec:
  group: ""
  names:
    kind: ""
    plural: ""
  scope: ""
  versions: null

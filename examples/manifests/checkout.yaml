# A ClowdApp in an OpenShift Template, read as its team deploys it. IMAGE_TAG
# needs no value, because the broker never reads the image.
apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: checkout
parameters:
  - {name: ENV_NAME, required: true}
  - {name: IMAGE_TAG, required: true}
  - {name: NAMESPACE, value: shop}
  - {name: REPLICAS, value: "2"}
objects:
  - apiVersion: cloud.redhat.com/v1alpha1
    kind: ClowdApp
    metadata:
      name: checkout
      namespace: ${NAMESPACE}
      labels: {tier: product}
      annotations:
        depbroker.dev/description: Turns a basket into an order
    spec:
      envName: ${ENV_NAME}
      dependencies: [rbac, inventory]
      optionalDependencies: [billing]
      deployments:
        - name: api
          replicas: ${{REPLICAS}}
          webServices:
            public: {enabled: true, apiPath: checkout}
          podSpec:
            image: registry.example.com/shop/checkout:${IMAGE_TAG}
        - name: worker
          podSpec:
            image: registry.example.com/shop/checkout:${IMAGE_TAG}
            args: [send-receipts]

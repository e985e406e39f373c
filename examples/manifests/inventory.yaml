# An app with no TLS port: its consumers get an http:// address.
apiVersion: depbroker.dev/v1
kind: App
metadata:
  name: inventory
  namespace: shop
  labels: {tier: product}
spec:
  description: Stock levels in every warehouse
  dependencies: [rbac]
  deployments:
    - name: api
      public: {port: 8000}

# A privileged app: no namespace sees it unless a policy grants it there.
apiVersion: depbroker.dev/v1
kind: App
metadata:
  name: vault
  namespace: security
  labels: {tier: core}
spec:
  description: Signing keys and other secrets
  scope: Granted
  dependencies: [rbac]
  deployments:
    - name: api
      public: {tlsPort: 8200, authenticated: true}

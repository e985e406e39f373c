# An app with a TLS port: its consumers get an https:// address and the path of
# the cluster's CA. It has two plans, `service` and `service.private`.
apiVersion: depbroker.dev/v1
kind: App
metadata:
  name: rbac
  namespace: platform
  labels: {tier: core}
spec:
  description: Decides what each user may do
  deployments:
    - name: service
      public: {port: 8000, tlsPort: 8443, apiPaths: [/api/rbac/]}
      private: {port: 10000, tlsPort: 10443}

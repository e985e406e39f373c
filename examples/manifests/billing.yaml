# An app in another cluster: its consumers trust the system's CAs, and must
# send a token.
apiVersion: depbroker.dev/v1
kind: App
metadata:
  name: billing
  namespace: platform
  labels: {tier: product}
spec:
  description: Invoices and payments
  free: false
  remote: {cluster: eu-west}
  deployments:
    - name: api
      hostname: billing.eu.example.com
      public: {tlsPort: 443}

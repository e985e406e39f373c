apiVersion: depbroker.dev/v1
kind: CatalogPolicy
metadata:
  name: sre
spec:
  namespaces: [sre]
  grant: [vault]
---
# Sandboxes see the core apps alone, and no private endpoint.
apiVersion: depbroker.dev/v1
kind: CatalogPolicy
metadata:
  name: sandboxes
spec:
  namespaces: ["sandbox-*"]
  whitelist:
    - labels: tier=core
  blacklist: ["*/*.private"]

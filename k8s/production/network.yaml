# Narrow each rule with a `to` for your own addresses.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-backends
spec:
  podSelector:
    matchExpressions:
      - {key: knowtree/role, operator: In, values: [service, setup, backup]}
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 9093} # Kafka
        - {port: 6379} # Redis
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-platform
spec:
  podSelector:
    matchExpressions:
      - {key: knowtree/role, operator: In, values: [service, console, backup]}
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 443} # the identity provider and the object store
        - {port: 4318} # an OpenTelemetry collector

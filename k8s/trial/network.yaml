apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-backends
spec:
  podSelector:
    matchLabels: {knowtree/role: backend}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: knowtree/role, operator: In, values: [service, setup]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-backends
spec:
  podSelector:
    matchExpressions:
      - {key: knowtree/role, operator: In, values: [service, setup]}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {knowtree/role: backend}

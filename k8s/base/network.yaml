# Nothing passes but what a policy here or in an overlay allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-dns
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
# Label the namespaces of the platform, its gateway and Prometheus with knowtree/client=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-servers
spec:
  podSelector:
    matchExpressions:
      - {key: knowtree/role, operator: In, values: [service, console]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: knowtree/role, operator: In, values: [service, console, cron]}
        - namespaceSelector:
            matchLabels: {knowtree/client: "true"}
      ports:
        - {port: 8470}
        - {port: 8471}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-services
spec:
  podSelector:
    matchExpressions:
      - {key: knowtree/role, operator: In, values: [service, console, cron]}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {knowtree/role: service}
      ports:
        - {port: 8470}
        - {port: 8471}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingest
  labels: {knowtree/role: service}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ingest, knowtree/role: service}
    spec:
      containers:
        - name: knowtree
          image: knowtree
          args: [run, ingest]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: ingest
spec:
  selector: {app.kubernetes.io/name: ingest}
  ports:
    - {name: https, port: 8470}
    - {name: grpc, port: 8471}
---
apiVersion: v1
kind: Service
metadata:
  name: ingest-grpc
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: ingest}
  ports:
    - {name: grpc, port: 8471}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ingest
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: ingest}

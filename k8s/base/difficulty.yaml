apiVersion: apps/v1
kind: Deployment
metadata:
  name: difficulty
  labels: {knowtree/role: service}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: difficulty}
  template:
    metadata:
      labels: {app.kubernetes.io/name: difficulty, knowtree/role: service}
    spec:
      containers:
        - name: knowtree
          image: knowtree
          args: [run, difficulty]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: difficulty
spec:
  selector: {app.kubernetes.io/name: difficulty}
  ports:
    - {name: https, port: 8470}
    - {name: grpc, port: 8471}
---
apiVersion: v1
kind: Service
metadata:
  name: difficulty-grpc
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: difficulty}
  ports:
    - {name: grpc, port: 8471}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: difficulty
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: difficulty}

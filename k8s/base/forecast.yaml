apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecast
  labels: {knowtree/role: service}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: forecast}
  template:
    metadata:
      labels: {app.kubernetes.io/name: forecast, knowtree/role: service}
    spec:
      containers:
        - name: knowtree
          image: knowtree
          args: [run, forecast]
          resources:
            requests: {cpu: 250m, memory: 768Mi}
            limits: {memory: 1536Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: forecast
spec:
  selector: {app.kubernetes.io/name: forecast}
  ports:
    - {name: https, port: 8470}
    - {name: grpc, port: 8471}
---
apiVersion: v1
kind: Service
metadata:
  name: forecast-grpc
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: forecast}
  ports:
    - {name: grpc, port: 8471}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: forecast
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: forecast}

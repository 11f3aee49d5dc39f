apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-server
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {}
          matchLabelKeys: [app.kubernetes.io/name]
      containers:
        - name: knowtree
          ports:
            - {name: https, containerPort: 8470}
            - {name: grpc, containerPort: 8471}
          # A replica listens only once it is ready, and belief first compiles its kernels.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          # Callers go on coming until the Service has dropped the pod.
          lifecycle:
            preStop:
              sleep: {seconds: 5}

apiVersion: batch/v1
kind: Job
metadata:
  name: setup
  labels: {knowtree/role: setup}
spec:
  backoffLimit: 10
  # A Job cannot be changed, so it goes before the next release is applied.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: {knowtree/role: setup}
    spec:
      restartPolicy: OnFailure
      containers:
        - name: knowtree
          image: knowtree
          args: [topics, create, --partitions, "48"]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: calibration
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: knowtree
              image: knowtree
              args: [jobs, start, calibration, --all]
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: forecast
spec:
  schedule: "0 4 * * 0"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: knowtree
              image: knowtree
              args: [jobs, start, forecast, --no-wait]

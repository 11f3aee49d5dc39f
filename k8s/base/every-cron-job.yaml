# A CronJob only asks for work, which the training service then does.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: every-cron-job
spec:
  jobTemplate:
    spec:
      backoffLimit: 3
      template:
        metadata:
          labels: {knowtree/role: cron}
        spec:
          restartPolicy: OnFailure
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: knowtree
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              envFrom:
                - configMapRef: {name: knowtree}
                - secretRef: {name: knowtree-token}
              volumeMounts:
                - {name: tls, mountPath: /etc/knowtree/tls, readOnly: true}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 512Mi}
          volumes:
            - name: tls
              secret:
                secretName: knowtree-tls
                items: [{key: ca.crt, path: ca.crt}]

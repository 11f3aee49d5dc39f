# It needs the secret knowtree-kafka-ca, with the authority's certificate as ca.crt.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: knowtree
    behavior: merge
    literals: [KNOWTREE_KAFKA_CA=/etc/knowtree/kafka/ca.crt]
patches:
  - target: {kind: TriggerAuthentication}
    patch: |
      - op: add
        path: /spec/secretTargetRef/-
        value: {parameter: ca, name: knowtree-kafka-ca, key: ca.crt}
  - target: {kind: Deployment|Job}
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: kafka-ca, secret: {secretName: knowtree-kafka-ca}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: kafka-ca, mountPath: /etc/knowtree/kafka, readOnly: true}
  - target: {kind: CronJob, name: backup}
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/volumes/-
        value: {name: kafka-ca, secret: {secretName: knowtree-kafka-ca}}
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/volumeMounts/-
        value: {name: kafka-ca, mountPath: /etc/knowtree/kafka, readOnly: true}

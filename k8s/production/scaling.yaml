# A threshold is about a second of one replica's work. Scaling down is slow, since each change moves
# partitions and empties caches.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: kafka
spec:
  secretTargetRef:
    - {parameter: username, name: knowtree-backends, key: KNOWTREE_KAFKA_USERNAME}
    - {parameter: password, name: knowtree-backends, key: KNOWTREE_KAFKA_PASSWORD}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: ingest
spec:
  scaleTargetRef: {name: ingest}
  minReplicaCount: 2
  maxReplicaCount: 32
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: kafka
      authenticationRef: {name: kafka}
      metadata:
        bootstrapServers: from KNOWTREE_KAFKA
        consumerGroup: knowtree.ingest
        topic: knowtree.answers
        lagThreshold: "50000"
        offsetResetPolicy: earliest
        sasl: scram_sha512
        tls: enable
    # Calls over HTTP and gRPC make no lag.
    - type: cpu
      metricType: Utilization
      metadata: {value: "70"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: belief
spec:
  scaleTargetRef: {name: belief}
  minReplicaCount: 2
  maxReplicaCount: 48
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: kafka
      authenticationRef: {name: kafka}
      metadata:
        bootstrapServers: from KNOWTREE_KAFKA
        consumerGroup: knowtree.belief
        topic: knowtree.evidence
        lagThreshold: "25000"
        offsetResetPolicy: earliest
        sasl: scram_sha512
        tls: enable
    # Calls over HTTP and gRPC make no lag.
    - type: cpu
      metricType: Utilization
      metadata: {value: "70"}

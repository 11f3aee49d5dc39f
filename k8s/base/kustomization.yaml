apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: knowtree
resources:
  - namespace.yaml
  - ingest.yaml
  - belief.yaml
  - difficulty.yaml
  - scoring.yaml
  - forecast.yaml
  - training.yaml
  - console.yaml
  - jobs.yaml
  - network.yaml
configMapGenerator:
  - name: knowtree
    literals:
      - KNOWTREE_URL=https://ingest:8470
      - KNOWTREE_BELIEF_URL=https://belief:8470
      - KNOWTREE_DIFFICULTY_URL=https://difficulty:8470
      - KNOWTREE_SCORING_URL=https://scoring:8470
      - KNOWTREE_FORECAST_URL=https://forecast:8470
      - KNOWTREE_TRAINING_URL=https://training:8470
      - KNOWTREE_TLS_CERTIFICATE=/etc/knowtree/tls/tls.crt
      - KNOWTREE_TLS_KEY=/etc/knowtree/tls/tls.key
      - KNOWTREE_TLS_CA=/etc/knowtree/tls/ca.crt
patches:
  - path: every-pod.yaml
    target: {kind: Deployment|Job}
  - path: every-server.yaml
    target: {kind: Deployment}
  - path: backends.yaml
    target: {labelSelector: "knowtree/role in (service, setup)"}
  - path: every-cron-job.yaml
    target: {kind: CronJob}

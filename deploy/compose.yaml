# The whole system on one machine. Run deploy/make-secrets first; see docs/deploying.md.
name: knowtree

x-addresses: &addresses
  KNOWTREE_URL: https://ingest:8470
  KNOWTREE_BELIEF_URL: https://belief:8470
  KNOWTREE_DIFFICULTY_URL: https://difficulty:8470
  KNOWTREE_SCORING_URL: https://scoring:8470
  KNOWTREE_FORECAST_URL: https://forecast:8470
  KNOWTREE_TRAINING_URL: https://training:8470
  KNOWTREE_TLS_CERTIFICATE: /run/secrets/tls.crt
  KNOWTREE_TLS_KEY: /run/secrets/tls.key
  KNOWTREE_TLS_CA: /run/secrets/ca.crt

x-container: &container
  image: knowtree
  pull_policy: never
  env_file: [secrets/token.env, secrets/backends.env]
  environment:
    <<: *addresses
    KNOWTREE_KAFKA: kafka:9092
    KNOWTREE_ARTIFACTS: /var/lib/knowtree/artifacts
  secrets: [tls.crt, tls.key, ca.crt]
  volumes: [artifacts:/var/lib/knowtree]
  tmpfs: ["/tmp:exec"]
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-service: &service
  <<: *container
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_started}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import ssl, urllib.request as u;
        u.urlopen("https://localhost:8470/healthz",
        context=ssl.create_default_context(cafile="/run/secrets/ca.crt"))
    start_period: 5m

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      timeout: 20s
      start_period: 2m

  redis:
    image: redis:7.4
    restart: unless-stopped
    user: redis
    env_file: [secrets/backends.env]
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$REDIS_PASSWORD"']

  setup:
    <<: *container
    build: {context: .., dockerfile: deploy/Dockerfile, target: serving}
    command: [topics, create]
    depends_on:
      kafka: {condition: service_healthy}

  ingest:
    <<: *service
    command: [run, ingest]
    ports: ["127.0.0.1:8470:8470", "127.0.0.1:8471:8471"]

  belief:
    <<: *service
    command: [run, belief]
    ports: ["127.0.0.1:8480:8470", "127.0.0.1:8481:8471"]

  difficulty:
    <<: *service
    command: [run, difficulty]

  scoring:
    <<: *service
    command: [run, scoring]

  forecast:
    <<: *service
    command: [run, forecast]

  training:
    <<: *service
    image: knowtree-training
    build: {context: .., dockerfile: deploy/Dockerfile, target: training}
    command: [run, training]

  console:
    <<: *service
    command: [run, console]
    env_file: [secrets/token.env]
    environment: *addresses
    volumes: []
    ports: ["127.0.0.1:8490:8470"]

  metrics-token:
    <<: *container
    entrypoint: [sh, -c]
    command: ["knowtree token --scope admin --days 3650 > /var/lib/knowtree/token"]
    volumes: [metrics-token:/var/lib/knowtree]
    depends_on:
      setup: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    secrets: [ca.crt]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics-token:/run/knowtree:ro
      - prometheus:/prometheus
    depends_on:
      metrics-token: {condition: service_completed_successfully}

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
    secrets: [grafana-password]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/knowtree.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/knowtree.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/knowtree.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  kafka:
  artifacts:
  metrics-token:
  prometheus:

secrets:
  tls.crt: {file: secrets/tls.crt}
  tls.key: {file: secrets/tls.key}
  ca.crt: {file: secrets/ca.crt}
  grafana-password: {file: secrets/grafana-password}

"""Real Kafka and Redis servers, and the distributed services on them, all on loopback."""

"""What every service runs on: HTTP and gRPC, credentials, access, and worker threads."""

"""What the services' HTTP and gRPC entry points share."""

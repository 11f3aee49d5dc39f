"""What numeric code shares: the array type, and the decorators for kernels."""

"""Fits the models for new items, and exports them to ONNX. Only this package imports torch."""

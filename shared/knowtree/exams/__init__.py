"""Papers and blueprints: predicted marks, assembly, and the pace of an adaptive test."""

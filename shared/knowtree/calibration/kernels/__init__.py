"""The compiled parts of calibration."""

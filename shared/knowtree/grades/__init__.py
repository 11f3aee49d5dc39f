"""Forecasts a student's grade in one course from their grades in others."""

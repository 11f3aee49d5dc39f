"""The forecast service: coming grades, for one student or for a cohort."""

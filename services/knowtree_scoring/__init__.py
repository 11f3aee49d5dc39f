"""The scoring service: suggests points, for any item and for those of published courses."""

"""The store on Redis: a view of the log, which refills itself."""

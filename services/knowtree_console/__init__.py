"""The teacher's pages, and the offline report that shares their templates."""

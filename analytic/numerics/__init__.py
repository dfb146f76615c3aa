"""Special functions, links and integration rules on bare arrays."""

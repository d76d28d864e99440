"""Gets every selected case answered: plans, dispatches, calls, retries, caps and stores."""

"""Changes what a database holds, with no model call: rescore, reopen, merge, hide and drop."""

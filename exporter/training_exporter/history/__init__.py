"""What happened before now: backfill and reports."""

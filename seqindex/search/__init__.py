"""The searches. Each runs on an `IndexReader`, and changes nothing."""

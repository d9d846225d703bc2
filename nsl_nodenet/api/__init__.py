"""What users call: NodeNet, compare and the report."""

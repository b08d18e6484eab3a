"""Steps that change only the colours."""

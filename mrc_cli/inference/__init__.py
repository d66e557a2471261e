"""The reader: model selection, planning, span ranking and early stopping."""

"""What is kept about people who were erased, and organisations that were deleted."""

"""From cells to a typed Dataset: plan the columns, convert each block, settle by a census."""

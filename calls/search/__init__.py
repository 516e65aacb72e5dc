"""Search by words. The index only says where to look: lines are then read with the searcher's own rights."""

"""`swb answer`. `hosting` takes lines, `turns` speaks, and a responder only works out replies."""

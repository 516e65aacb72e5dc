"""Files: their bytes, their URLs, and who may fetch them."""

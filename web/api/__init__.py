"""What the owner API's routes share. The routes themselves are in each subject's `api.py`."""

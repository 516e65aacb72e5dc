"""`/a2a/guests/<id>/`: A2A 1.0 over JSON-RPC. Only `door` and `card` load without the SDK."""

"""`/a2a/guests/<id>/`: A2A 1.0 and 0.3 over JSON-RPC. Only `door` loads without the SDK."""

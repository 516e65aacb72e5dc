"""The people's door: pages, the owner API, the WebSocket, audit and the tenant's Django admin."""

"""The server, state and shared widgets behind `app.py` and `pages/`."""

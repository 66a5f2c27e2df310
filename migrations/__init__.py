"""The store's Alembic revisions, and the data steps that follow them."""

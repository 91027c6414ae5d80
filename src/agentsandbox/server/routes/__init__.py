"""The routes under `/api`. Each names the least role that may call it."""

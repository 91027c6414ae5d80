"""Writes the .env file that compose.yaml needs, with new random secrets."""

import os
import secrets
import sys
from pathlib import Path

NAMES = (
    "AGENTSANDBOX_TOKEN",
    "AGENTSANDBOX_KEY",
    "POSTGRES_PASSWORD",
    "REDIS_PASSWORD",
    "GRAFANA_PASSWORD",
)

file = Path(__file__).with_name(".env")
os.umask(0o077)
try:
    with file.open("x") as target:
        # Hexadecimal, since the passwords become parts of URLs.
        target.writelines(f"{name}={secrets.token_hex(24)}\n" for name in NAMES)
except FileExistsError:
    sys.exit(f"{file} exists, and stored runs may need its key. It is left as it is.")
print(f"Wrote {file}. Back it up: encrypted runs cannot be read without it.")

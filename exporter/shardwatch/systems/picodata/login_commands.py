"""What an operator runs after Picodata has refused our login."""

from shardwatch.advice import Command

UNLOCK = Command("UNLOCK", "sql", "ALTER USER {user:name} WITH LOGIN;")
FORGET = Command("FORGET", "shell", "shardwatch forget-logins {address:shell}")

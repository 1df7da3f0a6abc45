"""Names inside queries and commands, so that they stay names."""


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def lua_text(text: str) -> str:
    return "'" + "".join(c if c.isprintable() and c not in "'\\" else _lua_bytes(c) for c in text) + "'"


def _lua_bytes(character: str) -> str:
    return "".join(f"\\{byte:03d}" for byte in character.encode())

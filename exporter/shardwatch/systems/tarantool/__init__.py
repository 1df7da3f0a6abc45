"""What Picodata and vshard have in common, since both are Tarantool with vshard's routers and storages."""

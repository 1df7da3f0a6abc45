"""The set-up steps of the compose stack: prepare.py user|data ADDRESS, with the admin's password in PGPASSWORD.

Both can be run again.
"""

import os
import sys
import time

import psycopg

from shardwatch.systems.picodata.grants import grants
from shardwatch.text.quoting import sql_text

ROWS, BATCH = 100_000, 1000
PATIENCE = 300


def connect_when_up(address: str) -> psycopg.Connection:
    deadline, why = time.monotonic() + PATIENCE, ""
    while time.monotonic() < deadline:
        try:
            return psycopg.connect(address, autocommit=True, prepare_threshold=None, connect_timeout=10)
        except psycopg.Error as error:
            why = str(error)
            if "authentication failed" in why:  # another try would be a step towards a lock-out
                sys.exit("ADMIN_PASSWORD is not the one that the cluster was created with.")
        time.sleep(1)
    sys.exit(f"The cluster did not start in {PATIENCE} s: {why}")


def create_user(connection: psycopg.Connection) -> None:
    script = "".join(line for line in grants("monitor").splitlines() if not line.startswith("--"))
    exists = connection.execute("SELECT id FROM _pico_user WHERE name = 'monitor'").fetchall()
    for statement in filter(None, script.replace("CREATE USER", "ALTER USER" if exists else "CREATE USER").split(";")):
        connection.execute(statement.replace("'<password>'", sql_text(os.environ["SHARDWATCH_PASSWORD"])))


def load_data(connection: psycopg.Connection) -> None:
    connection.execute("CREATE TABLE IF NOT EXISTS products (id INT PRIMARY KEY, name TEXT) DISTRIBUTED BY (id)")
    for start in range(0, ROWS, BATCH):
        rows = ", ".join(f"({number}, 'product {number}')" for number in range(start, start + BATCH))
        connection.execute(f"INSERT INTO products VALUES {rows} ON CONFLICT DO NOTHING")


if __name__ == "__main__":
    step, address = sys.argv[1:]
    with connect_when_up(address) as connection:
        try:
            {"user": create_user, "data": load_data}[step](connection)
        except psycopg.Error as error:
            sys.exit(f"Picodata refused the {step} step: {error}")

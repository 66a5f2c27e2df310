"""A store's location in a form that can be pickled. It has no password, since a pickle may be shared."""

import os
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL

from stressdb.tracker.store.database import Store


class Address(NamedTuple):
    directory: Path
    database: str | None


_stores_by_address: dict[Address, Store] = {}
"""The stores, with their passwords, whose addresses this process has returned."""


def get_address(store: Store) -> Address:
    address = Address(store.folder, _remove_password(store.url))
    _stores_by_address[address] = store
    return address


def resolve_address(address: Address) -> Store:
    """Return the store. In another process the password is that of a matching STRESSDB_DB, or of ~/.pgpass."""
    if address in _stores_by_address:
        return _stores_by_address[address]
    if address.database and (environment_url := os.environ.get("STRESSDB_DB")):
        store = Store(address.directory, environment_url)
        if _remove_password(store.url) == address.database:
            return store
    return Store(address.directory, address.database)


def _remove_password(url: URL | None) -> str | None:
    if url is None:
        return None
    query = {key: value for key, value in url.query.items() if "password" not in key}
    return URL.create(url.drivername, url.username, None, url.host, url.port, url.database, query).render_as_string()

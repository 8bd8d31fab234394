"""Checks Sealtrail's output with other people's schemas and libraries.

Usage: check.py CHECK < INPUT. It prints a line for each fault, and exits with 1 if there is any.
"""

import ipaddress
import json
import sqlite3
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def ocsf(events: list[Json]) -> Iterator[str]:
    from jsonschema import Draft202012Validator
    from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

    @cache
    def validator(version: str, class_uid: int, *profiles: str) -> Draft202012Validator:
        schema = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=version))
        name = schema.lookup_class_name_from_uid(class_uid=class_uid)
        return Draft202012Validator(schema.get_class_schema(class_name=name, profiles=list(profiles)))

    for event in events:
        metadata = event["metadata"]
        for error in validator(metadata["version"], event["class_uid"], *metadata["profiles"]).iter_errors(event):
            yield f"{error.json_path}: {error.message[:200]}"


def leaves(document: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in document.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def ecs(events: list[Json]) -> Iterator[str]:
    fields = json.loads((Path(sys.prefix) / "ecs.json").read_text())
    types: dict[str, Callable[[Any], object]] = {
        "keyword": lambda value: isinstance(value, str),
        "match_only_text": lambda value: isinstance(value, str),
        "long": lambda value: isinstance(value, int),
        "ip": ipaddress.ip_address,
        "date": datetime.fromisoformat,
    }
    expected_types = {row["name"]: row["expected_event_types"] for row in fields["event.category"]["allowed_values"]}
    for event in events:
        found = {name: value for name, value in leaves(event) if not name.startswith(("sealtrail.", "labels."))}
        for name, value in event.get("labels", {}).items():
            values = value if isinstance(value, list) else [value]
            if not name or "." in name or not all(isinstance(item, str) for item in values):
                yield f"labels.{name} is no keyword under a plain name"
        yield from (f"{name} is absent" for name in fields if fields[name].get("required") and name not in found)
        for name, value in found.items():
            if (field := fields.get(name)) is None:
                yield f"{name} is no ECS field"
                continue
            allowed = [row["name"] for row in field.get("allowed_values", [])]
            if isinstance(value, list) != ("array" in field["normalize"]):
                yield f"{name} is wrongly an array, or wrongly not one"
            for item in value if isinstance(value, list) else [value]:
                if not types[field["type"]](item) or (allowed and item not in allowed):
                    yield f"{name} cannot be {item!r}"
        if not set(event["event"]["type"]) <= set(expected_types.get(event["event"]["category"][0], [])):
            yield "event.type does not go with event.category"


def cef(extensions: list[dict[str, str]]) -> Iterator[str]:
    from cefevent.extensions import extension_dictionary

    for extension in extensions:
        for key, value in extension.items():
            if (field := extension_dictionary.get(key)) is None:
                if not (key.startswith("Sealtrail") and key.isalnum()):
                    yield f"{key} is no CEF key"
            elif field["data_type"] == ["String"]:
                if len(value) > field["length"]:
                    yield f"{key} is over {field['length']} characters"
            elif key == "src":
                ipaddress.IPv4Address(value)
            elif not value.isdecimal():
                yield f"{key} is no {field['data_type'][0]}"
            if f"{key}Label" in extension_dictionary and f"{key}Label" not in extension:
                yield f"{key} has no label"


def webhook(requests: list[Json]) -> Iterator[str]:
    from standardwebhooks.webhooks import Webhook, WebhookVerificationError

    for request in requests:
        try:
            Webhook(request["secret"]).verify(request["body"], request["headers"], json_parse=False)
        except WebhookVerificationError as error:
            yield str(error)


def sigma(given: Json) -> Iterator[str]:
    """Each opened finding must fire exactly one rule, and neither an entry nor a resolved finding any."""
    from sigma.backends.sqlite import sqliteBackend
    from sigma.collection import SigmaCollection

    database = sqlite3.connect(":memory:")
    columns = ["id", "type", "kind", "change"]
    database.execute(f"CREATE TABLE logs ({', '.join(columns)})")
    rows = [[event.get(column) for column in columns] for event in given["events"]]
    database.executemany("INSERT INTO logs VALUES (?, ?, ?, ?)", rows)
    queries = sqliteBackend().convert(SigmaCollection.from_yaml(given["rules"]))
    fired = [row[0] for query in queries for row in database.execute(query.replace("<TABLE_NAME>", "logs"))]
    for event_id, _, kind, change in rows:
        if change != "changed" and fired.count(event_id) != (change == "opened"):
            yield f"{kind}, {change}, fires {fired.count(event_id)} rules"


if __name__ == "__main__":
    check = {check.__name__: check for check in (ocsf, ecs, cef, webhook, sigma)}[sys.argv[1]]
    faults = sorted(set(check(json.load(sys.stdin))))
    print("\n".join(faults))
    sys.exit(bool(faults))

"""Reads SWITCHBOARD_FILES_URL. No error here quotes it, since it can hold a key."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from config import environment

_FORM = "s3://KEY:SECRET@BUCKET/PREFIX?endpoint=https://HOST&region=REGION"


def file_storage() -> dict[str, Any]:
    """Django's default storage."""
    if not (url := environment.text("SWITCHBOARD_FILES_URL")):
        return _folder(environment.data_path() / "files")
    if url.startswith("file:///"):
        return _folder(Path(unquote(url.removeprefix("file://"))))
    if not url.startswith("s3://"):
        raise _refused("must begin with s3:// or file:///. For the data folder, leave it unset.")
    try:
        options = _bucket_options(urlsplit(url, allow_fragments=False))
    except ValueError:
        raise _refused(f"cannot be read as a URL. Write it as {_FORM}.") from None
    if not (find_spec("storages") and find_spec("boto3")):
        raise _refused("names a bucket, which needs the s3 extra. In Switchboard's folder, run: pip install '.[s3]'")
    return {"BACKEND": "calls.files.bucket.BucketStorage", "OPTIONS": options}


def _refused(why: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"SWITCHBOARD_FILES_URL {why}")


def _folder(location: Path) -> dict[str, Any]:
    return {"BACKEND": "calls.files.folder.FolderStorage", "OPTIONS": {"location": location}}


def _bucket_options(url: SplitResult) -> dict[str, str]:
    bucket, query = url.netloc.rpartition("@")[2], dict(parse_qsl(url.query, keep_blank_values=True))
    if "@" in url.path + url.query or bool(url.username) != bool(url.password):
        raise _refused("needs KEY:SECRET@ before the bucket, or neither. Percent-encode them: / is %2F and ? is %3F.")
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII) or query.keys() - {"endpoint", "region"}:
        raise _refused(f"needs a bucket's name, and takes no options but endpoint and region. Write it as {_FORM}.")
    endpoint = urlsplit(query.get("endpoint", ""))
    if "endpoint" in query and not (endpoint.scheme in ("http", "https") and endpoint.hostname and endpoint.port != 0):
        raise _refused("has an endpoint that is no URL. Write it as endpoint=https://HOST.")
    if not re.fullmatch(r"[A-Za-z0-9-]*", query.get("region", "")):
        raise _refused("has a region that is no region's name. Write it as region=eu-west-1.")
    options = {
        "bucket_name": bucket,
        "location": unquote(url.path).strip("/"),
        "access_key": unquote(url.username or ""),
        "secret_key": unquote(url.password or ""),
        "endpoint_url": query.get("endpoint"),
        "region_name": query.get("region"),
    }
    return {name: value for name, value in options.items() if value}  # boto3 looks for the rest in its usual places

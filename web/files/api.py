from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import Person
from calls import models
from calls.files.access import file_for_owner
from calls.files.links import DOWNLOAD, UPLOAD, url_for
from calls.files.uploads import begin_upload
from core import limits
from web.api.base import Route, Shape, documented, read


class File(Shape):
    id = serializers.CharField()
    name = serializers.CharField()
    media_type = serializers.CharField()
    size = serializers.IntegerField()
    sha256 = serializers.CharField()
    inspected = serializers.BooleanField(help_text="For secrets. False if some of it is compressed or encrypted.")


class FileToFetch(File):
    download_url = serializers.URLField(help_text="It lasts 15 minutes, and needs no other credential.")


def describe_file(file: models.File, reader: Person) -> object:
    return FileToFetch(file.as_json() | {"download_url": url_for(file, DOWNLOAD, reader)}).data


class NewFile(Shape):
    name = serializers.CharField()
    media_type = serializers.CharField(required=False, allow_blank=True, allow_null=True)


class Upload(Shape):
    file_id = serializers.CharField()
    upload_url = serializers.URLField(help_text="It takes one PUT of the bytes, and needs no other credential.")
    expires_at = serializers.DateTimeField()


class Files(Route):
    @documented("Begin an upload", takes=NewFile, gives=Upload, status=201)
    def post(self, request: Request) -> Response:
        given = read(NewFile, request.data)
        file = begin_upload(owner=self.person, agent=None, name=given["name"], media_type=given.get("media_type") or "")
        upload = {
            "file_id": file.public_id,
            "upload_url": url_for(file, UPLOAD, self.person),
            "expires_at": timezone.now() + limits.FILE_URL_LIFE,
        }
        return Response(Upload(upload).data, 201)


class OneFile(Route):
    @documented("Read a file", gives=FileToFetch)
    def get(self, request: Request, id: str) -> Response:
        return Response(describe_file(file_for_owner(self.person, id), self.person))

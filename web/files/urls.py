from django.urls import path

from web.files import api, pages

urlpatterns = [
    path("files/<file_id>/", pages.download, name="file"),
    path("files/<file_id>/thumbnail/", pages.thumbnail, name="thumbnail"),
    path("files/<file_id>/excerpts/", pages.excerpts, name="excerpts"),
    path("api/v1/files/", api.Files.as_view()),
    path("api/v1/files/<str:id>/", api.OneFile.as_view()),
]

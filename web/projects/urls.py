from django.urls import path

from web.projects import api, pages

urlpatterns = [
    path("projects/", pages.projects, name="projects"),
    path("projects/<name>/", pages.project, name="project"),
    path("decisions/<line_id>/copy/", pages.copy_into_project, name="copy_decision"),
    path("api/v1/projects/", api.Projects.as_view()),
    path("api/v1/projects/<str:name>/", api.OneProject.as_view()),
    path("api/v1/projects/<str:name>/decisions/", api.Decisions.as_view()),
]

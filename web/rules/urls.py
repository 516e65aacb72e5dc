from django.urls import path

from web.rules import api, pages

urlpatterns = [
    path("rules/", pages.rules, name="rules"),
    path("rules/<rule_id>/remove/", pages.remove, name="remove_rule"),
    path("prompts/<prompt_id>/rule/", pages.decide_by_rule, name="decide_by_rule"),
    path("api/v1/consent-rules/", api.OwnRules.as_view()),
    path("api/v1/consent-rules/<str:id>/", api.OwnRule.as_view()),
    path("api/v1/organisation/consent-rules/", api.OrganisationRules.as_view()),
    path("api/v1/organisation/consent-rules/<str:id>/", api.OrganisationRule.as_view()),
]

"""What every route of the owner API shares: reading input, paging lists, and the schema."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from django.core import signing
from django.db import models
from django.utils import translation
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from accounts.models import Person
from core.refusals import invalid
from core.text import quotable

M = TypeVar("M", bound=models.Model)
F = TypeVar("F", bound=Callable[..., Any])
Shape = serializers.Serializer[Any]

PAGE = 100


class Route(APIView):
    @property
    def person(self) -> Person:
        assert isinstance(self.request.user, Person)
        return self.request.user

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if handler := getattr(self, (request.method or "").lower(), None):
            _check_query(request, getattr(handler, "query_names", ()))

    def perform_authentication(self, request: Request) -> None:
        # The middleware restores the language, once any refusal has been presented.
        if language := getattr(request.user, "language", None):
            translation.activate(translation.get_supported_language_variant(language))
        elif request.user.is_authenticated and "Authorization" not in request.headers:
            # With a session it is a page's script, which shows a refusal to the person.
            translation.activate(translation.get_language_from_request(request))


def _check_query(request: Request, known: Sequence[str]) -> None:
    """Ignoring a parameter would answer another question than the one that was asked."""
    for name, values in request.query_params.lists():
        if name not in known:
            there_are = f"There are: {', '.join(known)}." if known else "This route takes none."
            raise invalid(quotable(name), f"is not a parameter here. {there_are}")
        if len(values) > 1:
            raise invalid(name, "is given more than once. Give one value.")


def read(shape: type[Shape], given: Any, *, partial: bool = False) -> dict[str, Any]:
    """The given fields, checked. A misspelt one is refused rather than ignored."""
    serializer = shape(data=given, partial=partial)
    for name in given:
        if name not in serializer.fields:
            writable = ", ".join(name for name, field in serializer.fields.items() if not field.read_only)
            raise invalid(quotable(name), f"is not a field here. There are: {writable}.")
    if not serializer.is_valid():
        name, problem = next(iter(serializer.errors.items()))
        while not isinstance(problem, str):
            problem = next(filter(None, problem.values() if isinstance(problem, dict) else problem))
        raise invalid(name, f"cannot be used: {quotable(problem, 200)}")
    return dict(serializer.validated_data)


def page(
    request: Request,
    rows: "models.QuerySet[M]",
    shape: type[Shape],
    *,
    order: str = "-id",
    present: Callable[[list[M]], Sequence[object]] = list,
    search: Callable[[int | None, int], Iterable[int]] | None = None,
) -> Response:
    """`search` gives the ids to list, in order. It is told the last id of the page before, and how many to give."""
    field = order.lstrip("-")
    signer = signing.Signer(salt=f"page of {rows.model.__name__} by {order}")
    last = None
    if cursor := request.query_params.get("cursor"):
        try:
            last = signer.unsign_object(cursor)
        except signing.BadSignature:
            raise invalid("cursor", "is not from this list. Follow a reply's `next`, or leave it out.") from None
        rows = rows.filter((f"{field}__{'gt' if field == order else 'lt'}", last))
    if search:
        rows = rows.filter(id__in=list(search(last, PAGE + 1)))
    found = list(rows.order_by(order)[: PAGE + 1])
    following = None
    if len(found) > PAGE:
        edge = signer.sign_object(getattr(found[PAGE - 1], field))
        following = replace_query_param(request.build_absolute_uri(), "cursor", edge)
    return Response({"results": shape(present(found[:PAGE]), many=True).data, "next": following})


REFUSAL = inline_serializer(
    "Refusal",
    {"error": inline_serializer("Error", {"code": serializers.CharField(), "message": serializers.CharField()})},
)


def _operation(query: Sequence[OpenApiParameter], **schema: Any) -> Callable[[F], F]:
    """The parameters that the schema lists are the only ones that `Route` lets through."""

    def decorate(handler: F) -> F:
        handler.query_names = [each.name for each in query]  # type: ignore[attr-defined]
        return extend_schema(parameters=list(query), **schema)(handler)

    return decorate


def documented(
    summary: str, *, takes: type[Shape] | None = None, gives: Any = None, status: int = 200, query: Sequence[Any] = ()
) -> Callable[[F], F]:
    """A route's entry in the OpenAPI schema."""
    return _operation(
        query,
        operation_id=summary.lower().replace(" ", "_"),
        summary=summary,
        request=takes,
        responses={status if gives else 204: gives, "4XX": REFUSAL},
    )


def exporting(summary: str, *query: Any) -> Callable[[F], F]:
    responses = {(200, "text/csv"): str, (200, "application/x-ndjson"): str, "4XX": REFUSAL}
    return _operation(query, summary=summary, responses=responses)


def listing(summary: str, shape: type[Shape], *query: Any, paged: bool = True) -> Callable[[F], F]:
    fields = {"results": shape(many=True), "next": serializers.URLField(allow_null=True)}
    cursor = [OpenApiParameter("cursor", description="Set in a reply's `next`.")] if paged else []
    return documented(summary, gives=inline_serializer(f"{shape.__name__}Page", fields), query=[*cursor, *query])

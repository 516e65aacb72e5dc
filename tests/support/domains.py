"""Claiming and proving a domain, through the admin pages."""

from accounts.models import Domain

DOMAINS_PAGE = "/admin/accounts/domain/"


def claim(admin, name):
    admin.pages.submit(f"{DOMAINS_PAGE}claim/", domain=name)
    return Domain.objects.filter(organisation__code=admin.code).latest("id")


def press(admin, domain, button="check"):
    return admin.pages.submit(f"{DOMAINS_PAGE}domains/{domain.code}/{button}/").text


def prove(admin, name_server, name="example.com"):
    domain = claim(admin, name)
    name_server.publish(domain)
    assert f"{name} is proved." in press(admin, domain)
    return domain

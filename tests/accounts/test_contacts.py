"""A removed contact comes back only if the remover agrees again."""

import pytest

from tests.support.doors import PASSWORD, Pages


@pytest.mark.parametrize("door", ["api", "page"])
def test_a_removed_contact_cannot_come_back_by_the_old_invite_link(site, maya, omar, door):
    old, newcomer = maya.get("me/")["invite_url"], Pages(site)
    maya.befriend(omar), newcomer.get(old)
    contact = maya.all("contacts/")[0]["id"]

    if door == "api":
        maya.api("DELETE", f"contacts/{contact}/")
    else:
        assert "You have a new invite link" in maya.pages.submit(f"/contacts/{contact}/remove/").text

    assert omar.pages.submit(old).status_code == 404
    newcomer.submit("/accounts/signup/", name="Omar again", email="again@example.com", password1=PASSWORD)
    assert maya.all("contacts/") == omar.all("contacts/") == []
    maya.befriend(omar)
    assert len(maya.all("contacts/")) == 1

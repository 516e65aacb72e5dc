from agents.models import Agent


def test_an_agent_reads_only_the_projects_that_it_is_on(caller, peer, maya, noor):
    maya.set(caller, guidance="My guidance")
    members = [{"agent": caller.address, "role": "Lead"}]
    maya.api("POST", "projects/", name="Spring release", plan="Ship it", policies="First", members=members)
    maya.api("PATCH", "projects/Spring release/", policies="Second")
    maya.api("POST", "projects/spring release/decisions/", text="Cents, not euros")

    project = caller.project(name="spring release")

    assert caller.project()["projects"] == [{"name": "Spring release", "role": "Lead"}]
    assert (project["plan"], project["policies"], project["role"]) == ("Ship it", "Second", "Lead")
    assert ([each["text"] for each in project["decisions"]], project["members"][0]["name"]) == (
        ["Cents, not euros"],
        "planner",
    )
    assert peer.project()["projects"] == [] and peer.refused("project", name="Spring release")["code"] == "not_found"
    assert [each["text"] for each in noor.get("projects/Spring release/")["policy_versions"]] == ["Second", "First"]
    assert "Cents, not euros" in noor.pages.text("/projects/Spring release/")
    assert caller.whoami()["guidance"]["text"] == "My guidance"


def test_a_refused_project_is_not_half_stored(caller, callee, maya):
    maya.api("POST", "projects/", name="Taken")

    for body, status in [
        ({"name": "New", "members": [{"agent": callee.address}]}, 400),
        ({"name": "TAKEN"}, 409),
        ({"name": "a/b"}, 400),
    ]:
        assert maya.request("POST", "projects/", body).status_code == status

    assert [project["name"] for project in maya.all("projects/")] == ["Taken"]


def test_a_large_project_comes_in_pages(caller, maya):
    maya.api("POST", "projects/", name="Big", plan="x" * 8000, policies="y" * 8000, members=[{"agent": "planner"}])
    for n in range(5):
        maya.api("POST", "projects/Big/decisions/", text=str(n) * 8000)

    pages = [caller.project(name="Big")]
    while pages[-1]["more"]:
        pages.append(caller.project(name="Big", after=pages[-1]["next"]))

    assert [each["text"][0] for page in pages for each in page["decisions"]] == list("43210")


def test_an_admin_makes_a_project_in_django_admin(caller, maya):
    inline = {"members-TOTAL_FORMS": 1, "members-INITIAL_FORMS": 0, "members-0-role": "Lead"}
    inline["members-0-agent"] = Agent.objects.get().pk
    form = {"name": "Launch", "plan": "Ship", "policies": "Be kind", "decision": "In March", **inline}

    maya.pages.submit("/admin/projects/project/add/", **form)

    project = caller.project(name="Launch")
    assert (project["policies"], project["decisions"][0]["text"], project["role"]) == ("Be kind", "In March", "Lead")
    assert {"agent": "planner", "was": None, "role": "Lead"} in [each["details"] for each in maya.all("audit/events/")]
    assert "has a project of that name" in maya.pages.submit("/admin/projects/project/add/", **form).text

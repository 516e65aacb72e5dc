import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current(site, tmp_path):
    folder = tmp_path / "pages"
    folder.mkdir()
    site.command("tool_reference", "--write", str(folder))

    for name in ("tools.md", "routes.md", "commands.md"):
        assert (DOCS / name).read_text() == (folder / name).read_text(), "Run: switchboard tool_reference --write docs"
    assert site.command("tool_reference") == (DOCS / "tools.md").read_text()


def test_the_settings_page_names_exactly_the_variables_that_are_read():
    name = r"SWITCHBOARD_[A-Z_]+|(?:DATABASE|REDIS|EMAIL)_URL"
    source = "".join(path.read_text() for path in (ROOT / "config").rglob("*.py"))

    assert set(re.findall(name, (DOCS / "settings.md").read_text())) == set(re.findall(f'"({name})"', source))


def test_every_link_and_anchor_resolves():
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append(f"{page.name}: {path}#{anchor}")

    assert broken == []


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\((.*?)\)", (DOCS / "README.md").read_text())

    assert {*listed, "README.md"} == {page.name for page in DOCS.glob("*.md")}


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([a-z]\w*/[\w/]*(?:\.py|\.js|/))`", (DOCS / "architecture.md").read_text())

    assert named and [path for path in named if not (ROOT / path).exists()] == []

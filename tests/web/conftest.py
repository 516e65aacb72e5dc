from tests.support.every_form import scene  # noqa: F401 (pytest finds a fixture by its name)

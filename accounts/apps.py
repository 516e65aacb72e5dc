from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate

from core.keys import keyring


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        import accounts.leaving.models
        import accounts.partners  # noqa: F401
        from accounts.keyring import check_secret_key, load_after_migrating, read_keys  # it imports models

        keyring.read = read_keys
        pre_migrate.connect(check_secret_key, sender=self)
        post_migrate.connect(load_after_migrating, sender=self)  # also sent after a flush, as between tests

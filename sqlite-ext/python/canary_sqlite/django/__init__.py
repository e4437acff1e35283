"""A Django app. Add "canary_sqlite.django" to INSTALLED_APPS."""

"""Alert rules, Alertmanager's config and runbooks, made from the catalogue of checks. See docs/alerting.md."""

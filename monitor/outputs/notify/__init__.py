"""`notify`: findings posted to webhooks as they start and end."""

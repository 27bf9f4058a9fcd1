"""Running unattended: servers, schedules and webhooks."""

"""Arrays on a device."""
